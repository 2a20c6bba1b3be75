package call

// MaxDepth is how deeply arguments may be nested.
const MaxDepth = 64

// NestedTooDeep is the refusal of arguments beyond MaxDepth.
func NestedTooDeep() *Error {
	return Errorf(RequestTooLarge, "the arguments are nested deeper than %d; flatten them", MaxDepth)
}

// TooDeep counts brackets outside strings, so that nothing parses a body first.
func TooDeep(text []byte, limit int) bool {
	depth, quoted := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			if depth++; depth > limit {
				return true
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return false
}
