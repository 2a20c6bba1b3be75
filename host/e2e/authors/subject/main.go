// Subject is each of the odd plugins that the authors' tests need. Its argument
// says which.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/caphost/caphost/sdk"
	"github.com/caphost/caphost/sdk/holiday"
)

// oldCalendar is public_holiday's result with none of its optional fields.
type oldCalendar struct {
	Region           string   `json:"region"`
	Days             []oldDay `json:"days"`
	UnpublishedYears []int    `json:"unpublished_years"`
	Sources          []string `json:"sources"`
}

type oldDay struct {
	Date     string `json:"date" format:"date"`
	Name     string `json:"name"`
	Kind     string `json:"kind" enum:"holiday,observed,makeup_workday"`
	IsOffDay bool   `json:"is_off_day"`
}

func older(_ context.Context, q holiday.Query) (oldCalendar, error) {
	if q.Region != "XO" {
		return oldCalendar{}, sdk.NotCovered("only XO is covered")
	}
	return oldCalendar{Region: q.Region, Days: []oldDay{{q.StartDate, "Old Day", "holiday", true}}}, nil
}

// newQuery and newCalendar are a later release's, with one more optional field each.
type newQuery struct {
	holiday.Query
	Trade string `json:"trade,omitempty" doc:"A line of work."`
}

type newCalendar struct {
	holiday.Calendar
	Trade string `json:"trade,omitempty"`
}

func newer(_ context.Context, q newQuery) (newCalendar, error) {
	return newCalendar{holiday.Calendar{Region: q.Region}, q.Trade}, nil
}

type strictQuery struct {
	holiday.Query
	Trade string `json:"trade" doc:"A line of work."`
}

func disagreeing(context.Context, strictQuery) (holiday.Calendar, error) {
	return holiday.Calendar{}, nil
}

type order struct {
	Do string `json:"do" doc:"What to do."`
}

type report struct {
	Text string `json:"text"`
}

// chatty uses all that the flags of "plugin call" can give it.
func chatty() sdk.Plugin {
	type settings struct {
		Key sdk.Secret `json:"key,omitzero" doc:"A key."`
	}
	var key sdk.Secret
	var state string
	return sdk.New("chatty",
		sdk.Settings(func(_ context.Context, setup sdk.Setup, s settings) (sdk.Limits, error) {
			key, state = s.Key, setup.StateDir
			return sdk.Limits{}, nil
		}),
		sdk.Capability("obey", "Obeys.", func(ctx context.Context, o order) (report, error) {
			switch o.Do {
			case "log":
				sdk.Logger(ctx).Info("logged", "key", key.Reveal())
				fmt.Println("printed")
				return report{os.Getenv("REGION")}, nil
			case "fail":
				return report{}, errors.New("the disk is full")
			case "wait":
				<-ctx.Done()
				return report{}, ctx.Err()
			case "keep":
				return report{}, os.WriteFile(filepath.Join(state, "kept"), nil, 0o600)
			}
			text, err := os.ReadFile(o.Do)
			return report{string(text)}, err
		}))
}

// pay ends in each way that an action can.
func pay(ctx context.Context, o order) (report, error) {
	switch o.Do {
	case "reject":
		return report{}, sdk.Rejected(report{"too late"}, "no")
	case "half":
		return report{}, &sdk.Error{NotRun: true, Partial: true}
	case "exit":
		os.Exit(3)
	case "wait":
		sdk.Progress(ctx, 1, 4, "waiting")
		<-ctx.Done()
		return report{}, &sdk.Error{NotRun: true, Message: "it was stopped"}
	}
	sdk.Charge(ctx, int64(len(o.Do)))
	return report{"paid"}, nil
}

type hoard struct {
	Text    string         `json:"text,omitempty"`
	Bytes   []byte         `json:"bytes,omitempty"`
	Reports []report       `json:"reports,omitempty"`
	Numbers []float64      `json:"numbers,omitempty"`
	Open    map[string]any `json:"open,omitempty"`
}

// giant returns 100 MiB of JSON or more, in the field that the order names.
func giant(_ context.Context, o order) (h hoard, _ error) {
	const size = 100 << 20
	switch o.Do {
	case "text":
		h.Text = strings.Repeat("x", 2*size)
	case "bytes":
		h.Bytes = make([]byte, 2*size)
	case "reports":
		for range size >> 10 {
			h.Reports = append(h.Reports, report{strings.Repeat("x", 1<<10)})
		}
	case "numbers":
		h.Numbers = slices.Repeat([]float64{math.Pi}, size/18)
	case "open":
		raw := bytes.Repeat([]byte("x"), 2*size)
		raw[0], raw[len(raw)-1] = '"', '"'
		h.Open = map[string]any{"raw": json.RawMessage(raw)}
	}
	return h, nil
}

func main() {
	switch os.Args[1] {
	case "older":
		sdk.Serve(sdk.New("older", sdk.Capability(holiday.Capability, "Holidays.", older)))
	case "newer":
		sdk.Serve(sdk.New("newer", sdk.Capability(holiday.Capability, "Holidays.", newer)))
	case "disagrees":
		sdk.Serve(sdk.New("disagrees", sdk.Capability(holiday.Capability, "Holidays.", disagreeing)))
	case "chatty":
		sdk.Serve(chatty())
	case "payer":
		sdk.Serve(sdk.New("payer", sdk.Action("pay", "Pays.", pay, order{"all"}).With(sdk.Policy{Units: 5, Metered: true})))
	case "giant":
		sdk.Serve(sdk.New("giant", sdk.Capability("hoard", "Returns too much.", giant)))
	case "prints":
		fmt.Println("starting up")
		sdk.Serve(chatty())
	case "exits":
		log.Fatal("no licence file")
	case "reads":
		_, err := os.ReadFile("plugins.hcl")
		log.Fatal(err)
	case "from-the-future":
		fmt.Println("1|2|unix|plugin.sock|grpc|")
		time.Sleep(time.Minute)
	}
}
