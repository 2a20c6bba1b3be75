package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	ctyjson "github.com/zclconf/go-cty/cty/json"
)

const maxDepth = 64

var (
	labelPattern = regexp.MustCompile(`^[a-z0-9_-]{1,64}$`)
	// namesPattern is a capability's name, or the beginning of one and a star.
	namesPattern = regexp.MustCompile(`^([a-z0-9_-]{1,64}|[a-z0-9_-]{0,64}\*)$`)
)

// parser is a koanf.Parser for HCL 2. Blocks become maps and values take the
// shapes of JSON, which is all that koanf can hold; positions and the order of
// labels are kept beside them.
type parser struct {
	config   *Config
	vars     map[string]string
	eval     *hcl.EvalContext
	labels   map[string][]string // by the key of each kind of block that takes one, in the file's order
	broken   map[string]bool     // keys whose expressions failed
	problems Problems
}

func newParser(c *Config, vars map[string]string) *parser {
	p := &parser{
		config: c,
		vars:   vars,
		labels: map[string][]string{"plugin": nil, "tenant": nil},
		broken: map[string]bool{},
	}
	p.eval = &hcl.EvalContext{Functions: map[string]function.Function{
		"env": function.New(&function.Spec{
			Params:   []function.Parameter{{Name: "name", Type: cty.String}},
			VarParam: &function.Parameter{Name: "default", Type: cty.String},
			Type:     function.StaticReturnType(cty.String),
			Impl:     p.env,
		}),
		"file": function.New(&function.Spec{
			Params: []function.Parameter{{Name: "path", Type: cty.String}},
			Type:   function.StaticReturnType(cty.String),
			Impl:   p.file,
		}),
	}}
	return p
}

func (p *parser) Marshal(map[string]any) ([]byte, error) { return nil, errors.ErrUnsupported }

// Unmarshal fails only on broken syntax, past which nothing can be trusted.
// Other mistakes are collected in p.problems.
func (p *parser) Unmarshal(text []byte) (map[string]any, error) {
	body, diags := parseSyntax(text)
	// What HCL has to say of a file with a typo only follows from that.
	if diags.HasErrors() && p.reportTypos(text) {
		return nil, p.problems
	}
	p.report("", diags)
	if slices.ContainsFunc(diags, func(d *hcl.Diagnostic) bool { return d.Summary != "Attribute redefined" }) {
		return nil, p.problems
	}
	return p.body("", body), nil
}

func parseSyntax(text []byte) (*hclsyntax.Body, hcl.Diagnostics) {
	// HCL's parser recurses without a limit, and a stack overflow during a
	// reload would end the host.
	tokens, _ := hclsyntax.LexConfig(text, "", hcl.InitialPos)
	depth := 0
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
			depth++
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			depth = max(0, depth-1)
		}
		if depth > maxDepth {
			return nil, hcl.Diagnostics{{Summary: "Nested too deeply", Detail: fmt.Sprintf("The limit is %d levels.", maxDepth), Subject: &token.Range}}
		}
	}
	file, diags := hclsyntax.ParseConfig(text, "", hcl.InitialPos)
	return file.Body.(*hclsyntax.Body), diags
}

func (p *parser) at(r hcl.Range) Position {
	return Position{p.config.origins[""].Source, r.Start.Line}
}

func (p *parser) body(parent string, body *hclsyntax.Body) map[string]any {
	values := map[string]any{}
	attrs := make([]*hclsyntax.Attribute, 0, len(body.Attributes))
	for _, attr := range body.Attributes {
		attrs = append(attrs, attr)
	}
	slices.SortFunc(attrs, func(a, b *hclsyntax.Attribute) int { return a.SrcRange.Start.Byte - b.SrcRange.Start.Byte })
	for _, attr := range attrs {
		key := join(parent, attr.Name)
		if _, labelled := p.labels[key]; labelled {
			p.problems.add(p.at(attr.NameRange), `%s is a block: write %s "name" { … }`, key, attr.Name)
			continue
		}
		p.config.origins[key] = p.at(attr.NameRange)
		values[attr.Name] = p.value(key, attr.Expr)
	}
	for _, block := range body.Blocks {
		p.block(parent, block, values)
	}
	return values
}

func (p *parser) block(parent string, block *hclsyntax.Block, into map[string]any) {
	name, key, at := block.Type, join(parent, block.Type), p.at(block.TypeRange)
	kind := key
	_, labelled := p.labels[kind]
	switch {
	case labelled && len(block.Labels) != 1:
		p.problems.add(at, `%s takes one label: write %s "name" { … }`, kind, name)
		return
	case labelled && name == "capability" && !namesPattern.MatchString(block.Labels[0]):
		p.problems.add(at, "%s %q: a label is 1 to 64 of a-z, 0-9, _ and -, and may end in *", kind, block.Labels[0])
		return
	case labelled && name != "capability" && !labelPattern.MatchString(block.Labels[0]):
		p.problems.add(at, "%s %q: a label is 1 to 64 of a-z, 0-9, _ and -", kind, block.Labels[0])
		return
	case labelled:
		if into[name] == nil {
			into[name] = map[string]any{}
		}
		into, name = into[name].(map[string]any), block.Labels[0]
		key = join(kind, name)
	case len(block.Labels) > 0 && parent == "":
		p.problems.add(at, "%s is not a block that takes a label%s", key, Suggest(name, []string{"plugin", "tenant"}))
		return
	case len(block.Labels) > 0 && p.labels[parent+".capability"] != nil && nearest(name, []string{"capability"}) != "":
		p.problems.add(at, `%s takes no label; did you mean "capability"?`, key)
		return
	case len(block.Labels) > 0 && p.labels[parent+".credentials"] != nil && nearest(name, []string{"credentials"}) != "":
		p.problems.add(at, `%s takes no label; did you mean "credentials"?`, key)
		return
	case len(block.Labels) > 0:
		p.problems.add(at, "%s takes no label", key)
		return
	}
	if _, taken := into[name]; taken {
		p.problems.add(at, "%s is already defined on line %d", key, p.config.origins[key].Line)
		return
	}
	if labelled {
		p.labels[kind] = append(p.labels[kind], name)
	}
	switch kind {
	case "plugin":
		p.labels[key+".capability"] = []string{}
	case "tenant":
		p.labels[key+".credentials"] = []string{}
	}
	p.config.origins[key] = at
	into[name] = p.body(key, block.Body)
}

// value evaluates an expression. It returns nil for null and after a mistake.
func (p *parser) value(key string, expr hcl.Expression) any {
	value, diags := expr.Value(p.eval)
	if diags.HasErrors() {
		p.report(key+": ", diags)
		p.broken[key] = true
		return nil
	}
	p.locate(key, expr)
	if value.IsNull() {
		return nil
	}
	var plain any
	encoded, err := ctyjson.SimpleJSONValue{Value: value}.MarshalJSON()
	if err == nil {
		plain, err = decodeJSON(encoded)
	}
	if err != nil {
		p.problems.add(p.at(expr.Range()), "%s: expected text, a finite number, a boolean, a list or an object", key)
		p.broken[key] = true
	}
	return plain
}

// locate records the lines of the items of lists and objects.
func (p *parser) locate(key string, expr hcl.Expression) {
	item := func(name string, at hcl.Range, value hcl.Expression) {
		p.config.origins[join(key, name)] = p.at(at)
		p.locate(join(key, name), value)
	}
	switch expr := expr.(type) {
	case *hclsyntax.TupleConsExpr:
		for i, e := range expr.Exprs {
			item(strconv.Itoa(i), e.Range(), e)
		}
	case *hclsyntax.ObjectConsExpr:
		for _, pair := range expr.Items {
			if name, diags := pair.KeyExpr.Value(p.eval); !diags.HasErrors() && name.Type() == cty.String {
				item(name.AsString(), pair.KeyExpr.Range(), pair.ValueExpr)
			}
		}
	}
}

func decodeJSON(encoded []byte) (value any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// report adds HCL's own messages. Some of them quote the source, which may be
// part of a password, so quoted words stay only where they are known to be names.
func (p *parser) report(prefix string, diags hcl.Diagnostics) {
	for _, d := range diags {
		detail := d.Detail
		switch d.Summary {
		case "Attribute redefined":
			detail, _, _ = strings.Cut(detail, " at :")
		case "Error in function call", "Not enough function arguments", "Too many function arguments":
		case "Invalid character", "Invalid multi-line string": // These quote only HCL's own terms.
		case "Call to unknown function":
			detail = "The functions are env and file."
		case "Variables not allowed":
			detail = `Put text in quotes, write a literal ${ as $${, and read a variable with env("NAME").`
		default:
			detail = quoted.ReplaceAllStringFunc(detail, func(s string) string {
				if strings.ContainsFunc(s, func(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }) {
					return `"…"`
				}
				return s
			})
		}
		at := p.config.origins[""]
		if d.Subject != nil {
			at = p.at(*d.Subject)
		}
		p.problems.add(at, "%s%s: %s", prefix, d.Summary, strings.Join(strings.Fields(detail), " "))
	}
}

func (p *parser) env(args []cty.Value, _ cty.Type) (cty.Value, error) {
	name := args[0].AsString()
	value, set := p.vars[name]
	switch {
	case len(args) > 2:
		return cty.NilVal, errors.New("it takes a name and at most one default")
	case len(args) == 2 && value == "":
		return args[1], nil
	case !set:
		return cty.NilVal, fmt.Errorf("the variable %s is not set; set it, or give a default as the second argument", name)
	}
	return cty.StringVal(value), nil
}

func (p *parser) file(args []cty.Value, _ cty.Type) (cty.Value, error) {
	path := absolute(p.config.Dir, args[0].AsString())
	text, err := readText(path)
	if err != nil {
		return cty.NilVal, fmt.Errorf("%w (relative paths start from %s)%s", err, p.config.Dir, backslashHint(args[0].AsString()))
	}
	if !utf8.Valid(text) {
		return cty.NilVal, errors.New("the file is not UTF-8 text")
	}
	if !slices.Contains(p.config.Included, path) {
		p.config.Included = append(p.config.Included, path)
	}
	// Editors and echo end a file with a newline that is no part of the secret.
	return cty.StringVal(strings.TrimRight(string(text), "\n")), nil
}
