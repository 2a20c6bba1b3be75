package sdk_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/caphost/caphost/sdk"
)

// This is the body of a plugin's main. Run by hand, it says how to call it.
func Example() {
	type Query struct {
		Name string `json:"name" doc:"Who to greet."`
	}
	type Greeting struct {
		Text string `json:"text" doc:"The greeting."`
	}
	greet := func(_ context.Context, q Query) (Greeting, error) {
		return Greeting{Text: "Hello, " + q.Name + "!"}, nil
	}
	sdk.Serve(sdk.New("greeter", sdk.Capability("greet", "Greets someone by name.", greet, Query{Name: "Ada"})))
}

// A capability is an ordinary function, and one plugin may offer several.
func ExampleCapability() {
	type Query struct {
		Text string `json:"text" min:"1" max:"1000" doc:"The text to split."`
		By   string `json:"by" enum:"word,line" default:"word" doc:"Where to split it."`
	}
	type Pieces struct {
		Pieces []string `json:"pieces" doc:"The pieces, in order."`
	}
	type Count struct {
		Count int `json:"count" doc:"How many pieces there are."`
	}
	split := func(_ context.Context, q Query) (Pieces, error) {
		if q.By == "line" {
			return Pieces{strings.Split(q.Text, "\n")}, nil
		}
		return Pieces{strings.Fields(q.Text)}, nil
	}
	count := func(ctx context.Context, q Query) (Count, error) {
		p, err := split(ctx, q)
		return Count{len(p.Pieces)}, err
	}
	example := Query{Text: "to be or not"}
	plugin := sdk.New("splitter",
		sdk.Capability("split_text", "Splits a text into words or lines.", split, example),
		sdk.Capability("count_pieces", "Counts a text's words or lines.", count, example),
	)

	got, _ := count(context.Background(), example)
	fmt.Println(plugin.Name(), "counts", got.Count)
	// Output: splitter counts 4
}

func ExampleSettings() {
	type Settings struct {
		APIKey sdk.Secret `json:"api_key,omitzero" doc:"A key raises the rate."`
	}
	var index string
	configure := func(_ context.Context, setup sdk.Setup, s Settings) (sdk.Limits, error) {
		index = filepath.Join(setup.StateDir, "index.json")
		limits := sdk.Limits{Timeout: 5 * time.Second, Rate: sdk.Rate{Calls: 3, Per: time.Second}}
		if s.APIKey.Reveal() != "" {
			limits.Rate.Calls = 10
		}
		return limits, nil
	}
	_ = sdk.New("indexer", sdk.Settings(configure) /* and its capabilities */)

	// The host makes this call, once, with what the operator wrote.
	limits, _ := configure(context.Background(), sdk.Setup{Name: "indexer", StateDir: "state"}, Settings{})
	fmt.Println(filepath.ToSlash(index), limits.Rate.Calls)
	// Output: state/index.json 3
}

func ExampleHealth() {
	_ = sdk.New("atlas", sdk.Health(func(context.Context) error {
		if _, err := os.Stat("atlas/places.db"); err != nil {
			return errors.New("places.db is missing; download it again")
		}
		return nil
	}) /* and its capabilities */)
}

func ExampleSecret() {
	var settings struct {
		APIKey sdk.Secret `json:"api_key"`
	}
	_ = json.Unmarshal([]byte(`{"api_key":"open-sesame"}`), &settings)

	fmt.Printf("%+v\n", settings)
	fmt.Println(settings.APIKey.Reveal())
	// Output:
	// {APIKey:[secret]}
	// open-sesame
}

func ExampleError() {
	err := fmt.Errorf("reading the station: %w", &sdk.Error{
		Kind:       sdk.KindBusy,
		RetryAfter: time.Minute,
		Message:    "the station is being serviced; try again in a minute",
		Cause:      errors.New("lock held by 10.0.0.7"),
	})

	e, _ := errors.AsType[*sdk.Error](err)
	fmt.Println("client:", e.Message)
	fmt.Println("log:", err)
	// Output:
	// client: the station is being serviced; try again in a minute
	// log: reading the station: the station is being serviced; try again in a minute: lock held by 10.0.0.7
}

func ExampleInvalidArgument() {
	fmt.Println(sdk.InvalidArgument("end_date", "must not be before %s", "start_date"))
	// Output: end_date must not be before start_date
}

// This provider answers with the highest price among its siblings'.
func ExampleCallSibling() {
	type Query struct {
		Item string `json:"item" doc:"What to price."`
	}
	type Price struct {
		Cents int `json:"cents" doc:"The price."`
	}
	highest := func(ctx context.Context, q Query) (best Price, err error) {
		siblings := sdk.Siblings(ctx, "price")
		if len(siblings) == 0 {
			return best, sdk.NotCovered("there is no other provider to ask")
		}
		for _, provider := range siblings {
			price, err := sdk.CallSibling[Price](ctx, "price", provider, q)
			if err != nil {
				return best, err
			}
			best.Cents = max(best.Cents, price.Cents)
		}
		return best, nil
	}

	_, err := highest(context.Background(), Query{Item: "tea"})
	fmt.Println(err)
	// Output: there is no other provider to ask
}
