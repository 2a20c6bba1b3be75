package sdk_test

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// forAuthors lists the packages that later releases must keep, by folder.
var forAuthors = []string{".", "holiday", "scholarly", "sdktest", "upstream"}

// exported returns the exported declarations of the package in dir, without
// those of tests and generated files.
func exported(t *testing.T, dir string) *doc.Package {
	t.Helper()
	names, _ := filepath.Glob(filepath.Join(dir, "*.go"))
	set := token.NewFileSet()
	var files []*ast.File
	for _, name := range names {
		file, err := parser.ParseFile(set, name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		if !ast.IsGenerated(file) && !strings.HasSuffix(name, "_test.go") {
			files = append(files, file)
		}
	}
	p, err := doc.NewFromFiles(set, files, dir)
	if err != nil {
		t.Fatal(err)
	}
	// One list of each kind, in place of go/doc's grouping under types.
	for _, typ := range p.Types {
		p.Consts, p.Vars = append(p.Consts, typ.Consts...), append(p.Vars, typ.Vars...)
		p.Funcs = slices.Concat(p.Funcs, typ.Funcs, typ.Methods)
	}
	return p
}

func TestEveryExportedNameHasADocComment(t *testing.T) {
	err := filepath.WalkDir(".", func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		p := exported(t, dir)
		need := func(name, comment string) {
			if name != "" && comment == "" {
				t.Errorf("%s: %s has no doc comment", dir, name)
			}
		}
		need(p.Name, p.Doc)
		for _, f := range p.Funcs {
			need(f.Recv+" "+f.Name, f.Doc)
		}
		for _, group := range slices.Concat(p.Consts, p.Vars) {
			var comment string // One may serve the lines below it too.
			for _, spec := range group.Decl.Specs {
				value := spec.(*ast.ValueSpec)
				comment += value.Doc.Text() + value.Comment.Text()
				need(value.Names[0].Name, group.Doc+comment)
			}
		}
		for _, typ := range p.Types {
			need(typ.Name, typ.Doc)
			if !slices.Contains(forAuthors, dir) {
				continue
			}
			ast.Inspect(typ.Decl, func(n ast.Node) bool {
				f, ok := n.(*ast.Field)
				if ok && len(f.Names) > 0 && (f.Tag == nil || !strings.Contains(f.Tag.Value, `doc:"`)) {
					need(typ.Name+"."+f.Names[0].Name, f.Doc.Text()+f.Comment.Text())
				}
				return !ok
			})
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
