// Package foreign serves other people's JSON Schemas. Arguments are checked
// against the original, and clients are shown a form that all of them accept.
//
// Start at Library.Input. It has no stable API.
package foreign

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/caphost/caphost/sdk/hosting/schema"
)

// sharedScheme begins a reference to a schema that several may use.
const sharedScheme = "shared:"

// Library reads the schemas of one listing. It is for one goroutine, and holds
// much that is not needed afterwards. What it returns does not keep it alive.
type Library struct {
	shared   map[string][]byte
	sources  map[string]*source
	outlines map[outlined]string

	compiler *jsonschema.Compiler
	loader   *loader
	compiled int
	// mostLoaded is the most bytes that one schema has made the compiler read.
	mostLoaded int
}

// NewLibrary returns a Library whose schemas may refer to shared ones as "shared:NAME".
func NewLibrary(shared map[string][]byte) *Library {
	return &Library{shared: shared, sources: map[string]*source{}, outlines: map[outlined]string{}}
}

// Input is the schema of a capability's arguments. It is immutable, and safe for concurrent use.
type Input struct {
	// Shown has no references, and arguments under names that any client accepts.
	Shown *schema.Schema

	original map[string]string // by shown name, for the arguments that were renamed
	shownAs  map[string]string // the reverse
	nullable []string
	reserved []string
	// checker is compiled on first use: most of a large API is never called.
	checker func() (*checker, error)
}

// Verify says why arguments could not be checked against a schema.
func (l *Library) Verify(text []byte) error {
	// A compiler keeps thirty times all that it has read, so it is replaced: but
	// seldom enough that reading the shared schemas again stays a part of the whole.
	if l.compiler == nil || l.loader.loaded > max(256<<10, 4*l.mostLoaded) {
		l.loader = &loader{shared: l.shared}
		l.compiler = newCompiler(l.loader)
	}
	before := l.loader.loaded
	l.compiled, l.loader.loaded = l.compiled+1, before+len(text)
	_, err := compile(l.compiler, fmt.Sprint("tool:", l.compiled), text)
	l.mostLoaded = max(l.mostLoaded, l.loader.loaded-before)
	return err
}

// Input reads a schema, and shows it in at most size bytes. An argument with a
// reserved name is shown under another.
func (l *Library) Input(text []byte, size int, reserved ...string) (*Input, error) {
	root, err := l.root(text)
	if err != nil {
		return nil, err
	}
	if root.types != nil && !slices.Contains(root.types, schema.Object) {
		return nil, errors.New("it does not describe an object")
	}
	root = l.asObject(root)
	shared := l.shared
	in := &Input{original: map[string]string{}, shownAs: map[string]string{}, reserved: reserved}
	in.checker = sync.OnceValues(func() (*checker, error) { return newChecker(shared, text) })
	if in.Shown = l.show(root, size); in.Shown == nil {
		return nil, fmt.Errorf("its %d arguments cannot be shown in %d bytes", len(root.properties), size)
	}
	for i, p := range in.Shown.Properties {
		name := in.rename(p.Name)
		if name != p.Name {
			in.original[name], in.shownAs[p.Name], in.Shown.Properties[i].Name = p.Name, name, name
			if p.Schema.Description == "" { // The new name may say nothing, as for one in Chinese.
				p.Schema.Description = Shorten(p.Name, maxName)
			}
		}
		if l.allowsNull(root.property(p.Name)) {
			in.nullable = append(in.nullable, name)
		}
	}
	for i, name := range in.Shown.Required {
		in.Shown.Required[i] = cmp.Or(in.shownAs[name], name)
	}
	return in, nil
}

// maxName is the longest name of an argument that model APIs accept.
const maxName = 64

var unfit = regexp.MustCompile(`[^A-Za-z0-9_.-]+`)

func (in *Input) rename(name string) string {
	shown := name
	if unfit.MatchString(name) {
		shown = strings.Trim(unfit.ReplaceAllString(name, "_"), "_")
	}
	if slices.Contains(in.reserved, shown) {
		shown += "_"
	}
	if shown == "" || len(shown) > maxName || shown != name && in.Shown.Property(shown) != nil {
		hash := fmt.Sprintf("%.3x", sha256.Sum256([]byte(name)))
		shown = cmp.Or(shown[:min(len(shown), maxName-len(hash)-1)], "arg") + "_" + hash
	}
	return shown
}

// Takes reports whether an argument of this name may be sent.
func (in *Input) Takes(name string) bool {
	return in.Shown.Property(name) != nil || !in.Shown.Additional.Refused && in.shownAs[name] == "" && !slices.Contains(in.reserved, name)
}

// Nullable reports whether the original says that an argument may be null.
func (in *Input) Nullable(name string) bool { return slices.Contains(in.nullable, name) }

// Original returns an object of arguments under their original names.
func (in *Input) Original(object []byte) []byte {
	if len(in.original) == 0 {
		return object
	}
	renamed := []byte{'{'}
	for name, value := range schema.Members(object) {
		original, ok := in.original[name]
		if !ok {
			original = name
		}
		renamed = schema.AppendMember(renamed, original, value)
	}
	return append(renamed, '}')
}
