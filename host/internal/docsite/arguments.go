package docsite

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caphost/caphost/host/internal/docsite/content"
)

const (
	defaultLimit = 20
	maxLimit     = 50
	maxText      = 4 << 10
)

// field is an argument of a tool. Its JSON is its schema.
type field struct {
	Name        string `json:"-"`
	Required    bool   `json:"-"`
	Type        string `json:"type"`
	Description string `json:"description"`
}

// arguments are those of one call. Whatever was absent, null or "" is zero.
type arguments struct {
	locale  content.Locale
	text    map[string]string
	numbers map[string]int
}

// parseArguments reads the fields that a tool has and ignores any others.
// Models quote numbers and unquote slugs such as 404, so either spelling will do.
func parseArguments(raw []byte, fields []field) (arguments, error) {
	var given map[string]jsontext.Value
	_ = json.Unmarshal(raw, &given, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) // The dispatcher has read it as an object.
	args := arguments{locale: content.Chinese, text: map[string]string{}, numbers: map[string]int{}}
	if locale, _ := scalarText(given["locale"]); locale == string(content.English) {
		args.locale = content.English
	}
	for _, f := range fields {
		text, ok := scalarText(given[f.Name])
		switch {
		case ok && text == "" && f.Required:
			return args, fmt.Errorf("%s is required", f.Name)
		case ok && text == "":
		case f.Type == "integer":
			n, err := strconv.ParseFloat(text, 64)
			if err != nil || n != math.Trunc(n) {
				return args, fmt.Errorf("%s must be an integer", f.Name)
			}
			args.numbers[f.Name] = int(min(max(n, 0), math.MaxInt32))
		case !ok || len(text) > maxText:
			return args, fmt.Errorf("%s must be a string of at most %d bytes", f.Name, maxText)
		default:
			args.text[f.Name] = text
		}
	}
	return args, nil
}

func scalarText(value jsontext.Value) (text string, ok bool) {
	switch value.Kind() {
	case 0, 'n':
		return "", true
	case '0':
		return string(value), true
	case '"':
		unquoted, _ := jsontext.AppendUnquote(nil, value) // Bad UTF-8 is replaced.
		return strings.TrimSpace(string(unquoted)), true
	default:
		return "", false
	}
}

// list is one page of a result.
type list[T any] struct {
	Items   []T  `json:"items"`
	Total   int  `json:"total"`
	Count   int  `json:"count"`
	Offset  int  `json:"offset"`
	HasMore bool `json:"has_more"`
}

// paginate describes those of all that the call's limit and offset select.
func paginate[S, T any](args arguments, all []S, describe func(S) T) list[T] {
	limit, offset := min(args.numbers["limit"], maxLimit), args.numbers["offset"]
	if limit == 0 {
		limit = defaultLimit
	}
	rest := all[min(offset, len(all)):]
	page := list[T]{Total: len(all), Count: min(limit, len(rest)), Offset: offset, HasMore: len(rest) > limit}
	for _, item := range rest[:page.Count] {
		page.Items = append(page.Items, describe(item))
	}
	return page
}
