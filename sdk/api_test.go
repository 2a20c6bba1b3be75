package sdk_test

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/caphost/caphost/sdk/holiday"
	"github.com/caphost/caphost/sdk/hosting/schema"
	"github.com/caphost/caphost/sdk/protocol"
	"github.com/caphost/caphost/sdk/scholarly"
)

var update = flag.Bool("update", false, "add what is new to "+apiRecord)

const apiRecord = "testdata/api.txt"

// facts are what plugins may rely on, one a line. They are cut so that a
// compatible change only adds lines, and any other loses one.
type facts []string

func (f *facts) add(format string, args ...any) { *f = append(*f, fmt.Sprintf(format, args...)) }

func TestAPIKeepsItsRecord(t *testing.T) {
	var now facts
	now.goAPI(t)
	now.wire()
	now.contract(t, holiday.Capability, reflect.TypeFor[holiday.Query](), reflect.TypeFor[holiday.Calendar]())
	now.contract(t, scholarly.Capability, reflect.TypeFor[scholarly.Arguments](), reflect.TypeFor[scholarly.Result]())
	now.contract(t, scholarly.CitationsCapability, reflect.TypeFor[scholarly.CitationArguments](), reflect.TypeFor[scholarly.Result]())

	text, err := os.ReadFile(apiRecord)
	if err != nil && !*update {
		t.Fatal(err)
	}
	recorded := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, fact := range recorded {
		if !slices.Contains(now, fact) {
			t.Errorf("plugins rely on this, and it was removed or changed: %s", fact)
		}
	}
	added := slices.DeleteFunc(now, func(fact string) bool { return slices.Contains(recorded, fact) })
	if *update && !t.Failed() {
		all := slices.Sorted(slices.Values(append(recorded, added...)))
		if err := os.WriteFile(apiRecord, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if len(added) > 0 {
		t.Errorf("these are new; to keep them for good, run go test ./sdk -run TestAPI -update\n%s", strings.Join(added, "\n"))
	}
}

func (f *facts) goAPI(t *testing.T) {
	for _, dir := range forAuthors {
		compiled, err := exec.Command("go", "list", "-export", "-f", "{{.Export}}", "./"+dir).Output()
		if err != nil {
			t.Fatalf("compiling %s: %v", dir, err)
		}
		open := func(string) (io.ReadCloser, error) { return os.Open(strings.TrimSpace(string(compiled))) }
		p, err := importer.ForCompiler(token.NewFileSet(), "gc", open).Import(path.Join("sdk", dir))
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range p.Scope().Names() {
			object := p.Scope().Lookup(name)
			if !object.Exported() {
				continue
			}
			name = "go " + p.Name() + "." + name
			switch object := object.(type) {
			case *types.Const:
				f.add("%s const %s = %s", name, spell(object.Type()), object.Val().ExactString())
			case *types.TypeName:
				f.goType(name, object.Type())
			default:
				f.add("%s %s", name, spell(object.Type()))
			}
		}
	}
}

var docTag = regexp.MustCompile(`\s*\bdoc:"(\\.|[^"])*"`)

func (f *facts) goType(name string, t types.Type) {
	if types.Comparable(t) {
		f.add("%s is comparable", name)
	}
	switch under := t.Underlying().(type) {
	case *types.Struct:
		f.add("%s type struct", name)
		for i := range under.NumFields() {
			if field := under.Field(i); field.Exported() {
				kind := map[bool]string{false: "field", true: "embedded"}[field.Embedded()]
				f.add("%s.%s %s %s", name, field.Name(), kind, strings.TrimSpace(spell(field.Type())+" "+docTag.ReplaceAllString(under.Tag(i), "")))
			}
		}
	case *types.Interface:
		// On one line, as a new method would break those who implement it.
		var methods []string
		for m := range under.Methods() {
			methods = append(methods, m.Name()+" "+spell(m.Type()))
		}
		f.add("%s type interface { %s }", name, strings.Join(methods, "; "))
	default:
		f.add("%s type %s", name, spell(under))
	}
	for receiver, t := range map[string]types.Type{"value": t, "pointer": types.NewPointer(t)} {
		for m := range types.NewMethodSet(t).Methods() {
			if m.Obj().Exported() {
				f.add("%s.%s method of %s %s", name, m.Obj().Name(), receiver, spell(m.Type()))
			}
		}
	}
}

// spell writes a type without the names of parameters, which may change.
func spell(t types.Type) string {
	signature, ok := t.(*types.Signature)
	if !ok {
		return types.TypeString(t, (*types.Package).Name)
	}
	list := func(tuple *types.Tuple) string {
		var spelt []string
		for v := range tuple.Variables() {
			spelt = append(spelt, spell(v.Type()))
		}
		return strings.Join(spelt, ", ")
	}
	text := "func"
	for p := range signature.TypeParams().TypeParams() {
		text += fmt.Sprintf("[%s %s]", p, spell(p.Constraint()))
	}
	if text += "(" + list(signature.Params()); signature.Variadic() {
		text += "..."
	}
	return text + ") (" + list(signature.Results()) + ")"
}

// wire reads the generated code, which CI holds equal to provider.proto.
func (f *facts) wire() {
	h := protocol.Handshake
	f.add("protocol handshake version %d, %s=%s, %s", h.ProtocolVersion, h.MagicCookieKey, h.MagicCookieValue, protocol.LifelineVar)
	file := protocol.File_provider_proto
	for service := range each(file.Services()) {
		for m := range each(service.Methods()) {
			f.add("protocol %s rpc %s stream=%t returns %s stream=%t", m.FullName(), m.Input().Name(), m.IsStreamingClient(), m.Output().Name(), m.IsStreamingServer())
		}
	}
	for message := range each(file.Messages()) {
		for field := range each(message.Fields()) {
			kind := field.Kind().String()
			if field.Kind() == protoreflect.MessageKind {
				kind = string(field.Message().Name())
			}
			if group := field.ContainingOneof(); group != nil {
				kind += " in " + string(group.Name())
			}
			f.add("protocol %s = %d %s %s", field.FullName(), field.Number(), field.Cardinality(), kind)
		}
	}
}

func each[T any](list interface {
	Len() int
	Get(int) T
}) func(func(T) bool) {
	return func(yield func(T) bool) {
		for i := 0; i < list.Len() && yield(list.Get(i)); i++ {
		}
	}
}

// contract adds what the Go API does not show: a new field that is required
// would keep older providers out.
func (f *facts) contract(t *testing.T, capability string, in, out reflect.Type) {
	for side, c := range map[string]struct {
		reflect.Type
		schema.Direction
	}{"arguments": {in, schema.In}, "result": {out, schema.Out}} {
		root, err := schema.For(c.Type, c.Direction, nil)
		if err != nil {
			t.Fatal(err)
		}
		root.Walk(func(path string, s *schema.Schema) {
			if s.Type == schema.Object {
				f.add("contract %s %s requires %s", capability, strings.TrimSuffix(side+"."+path, "."), slices.Sorted(slices.Values(s.Required)))
			}
		})
	}
}
