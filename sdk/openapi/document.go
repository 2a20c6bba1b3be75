// Package openapi reads OpenAPI 3.0 to 3.2 and Swagger 2.0, in one file or
// many, and shows each operation in one form and a bounded size. It serves
// what it can read of an invalid document. Begin at [Load] and [Operation.View],
// or at [Read] to make requests.
//
// It is shared by the host and the bundled plugins. Provider authors do not
// need it, and it has no stable API.
package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/caphost/caphost/sdk/openapi/tree"
)

// ErrNotOpenAPI is returned for a readable file that describes no API.
var ErrNotOpenAPI = errors.New(`not an API description: it has no "openapi" or "swagger" key`)

// Document is a loaded description. It is immutable.
type Document struct {
	Title string
	// Extensions are the x- members of info.
	Extensions *tree.Node
	Operations []*Operation
	// Dangling lists references that lead nowhere, and Invalid the other
	// faults that were read past.
	Dangling, Invalid []tree.Error
	// Hidden is empty in a [Source], which has those operations too.
	Hidden []Hidden

	byID map[string]*Operation
}

// Operation returns the operation with that id, or nil.
func (d *Document) Operation(id string) *Operation { return d.byID[id] }

// Load reads the description that starts at the file entry. It gets each
// file's text from read, once, by a slash-separated name that never leads
// above the folder that entry is named from.
func Load(entry string, read func(name string) (string, error)) (*Document, error) {
	l, views, err := load(entry, read, true)
	if err != nil {
		return nil, err
	}
	for i, op := range l.doc.Operations {
		op.view = l.fitView(views[i])
	}
	l.linkTargets()
	return l.doc, nil
}

// load also returns all that applies to each operation.
func load(entry string, read func(name string) (string, error), published bool) (*loader, []*tree.Node, error) {
	l := &loader{
		entry: entry, read: read, published: published, doc: &Document{},
		files: map[string]file{}, warned: map[tree.Error]bool{},
		parts: map[linkKey]*part{}, targets: map[linkKey]*target{}, hoisted: map[*part]*part{},
	}
	var err error
	if l.root, err = l.file(entry); err != nil {
		return nil, nil, err
	}
	version := cmp.Or(l.root.Get("openapi"), l.root.Get("swagger"))
	if version == nil {
		return nil, nil, ErrNotOpenAPI
	}
	l.swagger = strings.HasPrefix(version.Text(), "2")
	if !l.swagger && !strings.HasPrefix(version.Text(), "3") {
		return nil, nil, fmt.Errorf("version %q is neither OpenAPI 3 nor Swagger 2.0", version.Text())
	}
	// Info says whether the document is published, so it cannot be read past.
	info := l.resolve(l.root.Get("info"))
	if l.root.Get("info") != nil && (info.Kind() != tree.Object || isRef(info)) {
		return nil, nil, errors.New("info cannot be read")
	}
	l.doc.Title, l.doc.Extensions = clip(strings.TrimSpace(info.Get("title").Text()), maxLabel), tree.NewObject()
	for key, value := range info.Members() {
		if key = strings.ToLower(strings.TrimSpace(key)); strings.HasPrefix(key, "x-") {
			l.doc.Extensions.Set(key, value)
		}
	}
	return l, l.readPaths(), nil
}

type loader struct {
	entry     string
	read      func(string) (string, error)
	root      *tree.Node
	swagger   bool
	published bool                  // leave out what is marked as hidden
	tags      map[string]*tree.Node // by name
	doc       *Document
	files     map[string]file
	warned    map[tree.Error]bool
	unread    []Unread

	parts   map[linkKey]*part
	targets map[linkKey]*target
	pending []linkKey // targets that have no body yet
	hoisted map[*part]*part
	made    int // the number of targets that the document did not name
}

type file struct {
	root *tree.Node
	err  error
}

func (l *loader) file(name string) (*tree.Node, error) {
	f, ok := l.files[name]
	if !ok {
		var text string
		if text, f.err = l.read(name); f.err == nil {
			var repeats []tree.Error
			f.root, repeats, f.err = tree.Parse(name, text)
			l.doc.Invalid = append(l.doc.Invalid, repeats...)
		}
		l.files[name] = f
	}
	return f.root, f.err
}

func (l *loader) warn(list *[]tree.Error, at *tree.Node, format string, args ...any) {
	e := tree.Error{File: cmp.Or(at.File, l.entry), Line: at.Line, Message: fmt.Sprintf(format, args...)}
	if !l.warned[e] {
		l.warned[e] = true
		*list = append(*list, e)
	}
}

// IsSource reports whether a file of that name can be part of a description.
func IsSource(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}

func isRef(n *tree.Node) bool { return n.Get("$ref").Kind() == tree.String }

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// lookup finds what the text of a $ref points at. The name returned means the
// same from every file.
func (l *loader) lookup(ref *tree.Node) (to *tree.Node, name string, err error) {
	address, pointer, _ := strings.Cut(strings.TrimSpace(ref.Text()), "#")
	source := ref.File
	if address != "" {
		address = strings.ReplaceAll(unescape(address), `\`, "/")
		source = path.Join(path.Dir(ref.File), address)
		switch {
		case strings.Contains(address, ":") || strings.HasPrefix(address, "/") || strings.HasPrefix(source, "../"):
			return nil, "", errors.New("nothing remote, and no file outside the folder, is followed")
		case !IsSource(source):
			return nil, "", errors.New("only YAML and JSON files are followed")
		}
	}
	if to, err = l.file(source); err != nil {
		return nil, "", err
	}
	if pointer != "" {
		for step := range strings.SplitSeq(strings.TrimPrefix(unescape(pointer), "/"), "/") {
			if i, err := strconv.Atoi(step); err == nil && to.Kind() == tree.Array && 0 <= i && i < to.Len() {
				to = to.List()[i]
			} else {
				to = to.Get(pointerEscapes.Replace(step))
			}
		}
	}
	if to == nil {
		return nil, "", errors.New("nothing is there")
	}
	if source == l.entry {
		return to, "#" + pointer, nil
	}
	return to, strings.TrimSuffix(strings.TrimPrefix(source, path.Dir(l.entry)+"/")+"#"+pointer, "#"), nil
}

// unescape undoes percent-encoding; a bare % is common, and means itself.
func unescape(s string) string {
	if plain, err := url.PathUnescape(s); err == nil {
		return plain
	}
	return s
}

func (l *loader) dangle(ref *tree.Node, why error) {
	l.warn(&l.doc.Dangling, ref, "$ref %q: %v", clip(ref.Text(), maxLabel), why)
}

var errEndless = errors.New("it leads only to further references")

// resolve follows n for as long as it is a reference, with the members beside
// each $ref taking precedence. It returns a reference only if that dangles.
func (l *loader) resolve(n *tree.Node) *tree.Node {
	for hops := 0; isRef(n); hops++ {
		to, _, err := l.lookup(n.Get("$ref"))
		if err == nil && hops == maxHops {
			err = errEndless
		}
		if err != nil {
			l.dangle(n.Get("$ref"), err)
			break
		}
		if n.Len() > 1 && to.Kind() == tree.Object {
			to = to.Without()
			for key, value := range n.Without("$ref").Members() {
				to.Set(key, value)
			}
		}
		n = to
	}
	return n
}
