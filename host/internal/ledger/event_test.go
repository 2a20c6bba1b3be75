package ledger

import (
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/call"
)

// fill sets about half of v's fields, so a field that is added later is tried too.
func fill(v reflect.Value, random *rand.Rand) {
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[call.Time]():
		v.Set(reflect.ValueOf(call.Time(time.UnixMicro(random.Int64N(4e15)))))
	case kind == reflect.Struct:
		for _, field := range v.Fields() {
			if random.IntN(3) > 0 {
				fill(field, random)
			}
		}
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), random)
	case kind == reflect.String:
		v.SetString([]string{"running", "succeeded", `"<\>`, "国庆\u2028\n", "\xff{"}[random.IntN(5)])
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(random.Int64() - 1<<62)
	case v.CanFloat():
		v.SetFloat(random.Float64())
	}
}

func TestAnExecutionsEventIsWrittenAsItsTagsSay(t *testing.T) {
	random := rand.New(rand.NewPCG(19, 1))
	for range 2000 {
		var r Record
		fill(reflect.ValueOf(&r).Elem(), random)
		if got, want := r.event().executionMessage(), r.event().Message(); !reflect.DeepEqual(got, want) {
			t.Fatalf("got  %s\nwant %s", got.Data, want.Data)
		}
	}
}
