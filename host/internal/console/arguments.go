package console

import (
	"regexp"

	"github.com/caphost/caphost/host/internal/console/readable"
)

var (
	// inList keeps one call from crowding out the others.
	inList = readable.Limit{Fields: 20, Text: 400}
	// onOwnPage has room for any text. More fields than these would stall a browser.
	onOwnPage = readable.Limit{Fields: 5000, Text: readable.NoLimit.Text}
)

// shownArguments is what the template "arguments" draws.
type shownArguments struct {
	Fields []readable.Field
	// Cut means that something was left out.
	Cut bool
	// JSON stands in for Fields that would be too many.
	JSON string
}

func someArguments(object []byte) shownArguments {
	fields, whole := readable.Fields(object, inList)
	return shownArguments{Fields: fields, Cut: !whole}
}

func allArguments(object []byte) shownArguments {
	if fields, whole := readable.Fields(object, onOwnPage); whole {
		return shownArguments{Fields: fields}
	}
	return shownArguments{JSON: readable.Text(string(object))}
}

// piece is a stretch of a JSON literal. Unseen is the escapes that follow Text,
// for characters that could not be seen otherwise.
type piece struct{ Text, Unseen string }

var piecePattern = regexp.MustCompile(`((?:[^\\]|\\["\\/])*)((?:\\[^"\\/u]|\\u[0-9a-fA-F]{0,4}|\\$)*)`)

func pieces(literal string) (all []piece) {
	for _, m := range piecePattern.FindAllStringSubmatch(literal, -1) {
		all = append(all, piece{m[1], m[2]})
	}
	return all
}
