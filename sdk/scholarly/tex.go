package scholarly

import (
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// pairs reads a table of "key value key value".
func pairs(table string) func() map[string]string {
	return sync.OnceValue(func() map[string]string {
		m, words := map[string]string{}, strings.Fields(table)
		for i := 0; i < len(words); i += 2 {
			m[words[i]] = words[i+1]
		}
		return m
	})
}

var (
	// BibTeX counts braces even after a backslash, so they are spelled out.
	textEscapes = pairs(`\ \textbackslash{} { \textbraceleft{} } \textbraceright{} ~ \textasciitilde{} ^ \textasciicircum{}
		& \& % \% $ \$ # \# _ \_ < \textless{} > \textgreater{} | \textbar{} ʼ ' ʹ ' ʾ ’ ʻ ‘ ʿ ‘ ― --- ‒ --`)
	// pdfLaTeX stops at each of these characters.
	mathSymbols = pairs(`α \alpha β \beta γ \gamma δ \delta ε \varepsilon ϵ \epsilon ζ \zeta η \eta θ \theta ι \iota κ \kappa λ \lambda
		μ \mu ν \nu ξ \xi ο o π \pi ρ \rho σ \sigma ς \varsigma τ \tau υ \upsilon φ \varphi ϕ \phi χ \chi ψ \psi ω \omega
		Γ \Gamma Δ \Delta ∆ \Delta Θ \Theta Λ \Lambda Ξ \Xi Π \Pi Σ \Sigma Υ \Upsilon Φ \Phi Ψ \Psi Ω \Omega
		Α A Β B Ε E Ζ Z Η H Ι I Κ K Μ M Ν N Ο O Ρ P Τ T Χ X
		− - ∓ \mp ≤ \leq ⩽ \leq ≥ \geq ⩾ \geq ≠ \neq ≈ \approx ∼ \sim ≃ \simeq ≡ \equiv ≪ \ll ≫ \gg ∝ \propto ∞ \infty √ \surd
		∑ \sum ∏ \prod ∫ \int ∂ \partial ∇ \nabla ∈ \in ⊂ \subset ∩ \cap ∪ \cup ⊗ \otimes ⊕ \oplus ⊙ \odot ⊥ \perp ⋅ \cdot ∙ \cdot
		∗ \ast ⋆ \star ∘ \circ ↔ \leftrightarrow ⇒ \Rightarrow ′ ' ″ '' ℓ \ell ℏ \hbar ⋯ \cdots
		⁰ ^0 ⁴ ^4 ⁵ ^5 ⁶ ^6 ⁷ ^7 ⁸ ^8 ⁹ ^9 ⁺ ^+ ⁻ ^- ₀ _0 ₁ _1 ₂ _2 ₃ _3 ₄ _4 ₅ _5 ₆ _6 ₇ _7 ₈ _8 ₉ _9`)

	greekWord = lazy(`\p{Greek}{4}`)
	// textTeX is what authors write outside formulas, and is safe to pass on: an accent, a special letter, a style.
	textTeX = lazy(`^(?:\\[&%#_]|` + accent + `|\{(?:` + accent + `|\\(?:ss|aa|AA|ae|AE|oe|OE|[oOlLi]))\}|` +
		`(?:\\(?:emph|textit|textbf|textsc|texttt|textrm)\{|\{\\(?:em|it|bf|sc|tt|rm) )[A-Za-z\d .,:;'()-]*\})`)
)

const accent = `\\["'` + "`" + `^~=.](?:[A-Za-z]|\{(?:[A-Za-z]|\\i)\})|\\[cvuHr]\{[A-Za-z]\}`

// escapeTeX makes text print as it is.
func escapeTeX(text string) string { return toTeX(text, false) }

// keepTeX is escapeTeX for a title, in which authors write TeX. A formula is
// kept if it is sure to compile, and has only commands that print something.
func keepTeX(text string) string { return toTeX(text, true) }

func toTeX(text string, keep bool) string {
	text = norm.NFC.String(text)
	greek := greekWord().MatchString(text) // Its letters are then no symbols.
	var out strings.Builder
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		letter, written := text[:size], ""
		if keep && (r == '$' || r == '\\' || r == '{') {
			if math, n := leadingMath(text); n > 0 {
				written, size = "$"+math+"$", n
			} else if written = textTeX().FindString(text[:min(len(text), maxFormula)]); written != "" {
				size = len(written)
			}
		}
		switch symbol := mathSymbols()[letter]; {
		case written != "":
		case textEscapes()[letter] != "":
			written = textEscapes()[letter]
		case symbol != "" && (!greek || !unicode.Is(unicode.Greek, r)):
			if written = symbol; !unicode.IsLetter(rune(symbol[0])) { // Some are written as the Latin letter.
				written = "$" + symbol + "$"
			}
		case r > lastCommonLetter && spellAccents(r) != "":
			written = spellAccents(r)
		case unicode.Is(unicode.Nl, r): // Roman numerals
			written = norm.NFKC.String(letter)
		case !unicode.Is(unicode.Bidi_Control, r):
			written = letter
		}
		out.WriteString(written)
		text = text[size:]
	}
	return out.String()
}

const maxFormula = 400

// leadingMath returns the formula at the start of text, and the bytes that it
// takes with its delimiters. They are 0 if there is none, as in "$5 or $6".
func leadingMath(text string) (math string, size int) {
	text = text[:min(len(text), maxFormula)]
	for _, delimiters := range [][2]string{{"$$", "$$"}, {"$", "$"}, {`\(`, `\)`}} {
		rest, opened := strings.CutPrefix(text, delimiters[0])
		math, after, closed := strings.Cut(rest, delimiters[1])
		if !opened || !closed || strings.TrimSpace(math) == "" {
			continue
		}
		price := math != strings.TrimSpace(math) || after != "" && unicode.IsDigit(rune(after[0]))
		if price && !strings.ContainsAny(math, `\^_`) {
			return "", 0
		}
		if math = spellSymbols(math); !compiles(math) {
			return "", 0
		}
		return math, len(text) - len(after)
	}
	return "", 0
}

// spellSymbols also spells out braces that print, which BibTeX would count.
func spellSymbols(math string) string {
	var out strings.Builder
	for _, r := range strings.NewReplacer(`\\`, `\\`, `\{`, `\lbrace `, `\}`, `\rbrace `, `\lt `, "<", `\gt `, ">").Replace(math) {
		if symbol := mathSymbols()[string(r)]; symbol != "" {
			out.WriteString(symbol + " ")
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// mathCommands gives the number of arguments of each that LaTeX has with amsmath and amssymb.
var mathCommands = sync.OnceValue(func() map[string]int {
	commands := map[string]int{`\frac`: 2, `\tfrac`: 2, `\binom`: 2}
	for _, symbol := range mathSymbols() {
		if symbol[0] == '\\' {
			commands[symbol] = 0
		}
	}
	for name := range strings.FieldsSeq(`, ; : ! % & # _ | vartheta varrho varpi le ge ne pm times div to gets rightarrow leftarrow longrightarrow mapsto
		lesssim gtrsim cong subseteq supset notin setminus emptyset forall exists neg wedge vee bullet dagger prime ldots dots mid parallel
		langle rangle lbrace rbrace lfloor rfloor lceil rceil aleph Re Im quad log ln exp sin cos tan min max lim sup inf det dim deg gcd bmod
		rm bf it cal`) {
		commands[`\`+name] = 0
	}
	for name := range strings.FieldsSeq(`sqrt bar hat tilde vec dot ddot overline underline widehat widetilde boldsymbol operatorname
		mathrm mathbf mathit mathsf mathtt mathcal mathbb mathfrak text textrm textit textbf mbox`) {
		commands[`\`+name] = 1
	}
	return commands
})

var (
	mathToken = lazy(`\\[A-Za-z]+|\\.|\S`)
	plainText = lazy(`^\{[A-Za-z\d .,:;()+-]*\}`)
)

// compiles reports whether math keeps to a part of TeX that cannot fail.
func compiles(math string) bool {
	in := mathReader{math, mathToken().FindAllStringIndex(math, -1)}
	return !strings.Contains(math, "^^") && in.list("")
}

type mathReader struct {
	text   string
	tokens [][]int
}

// peek returns "" at the end.
func (m *mathReader) peek() string {
	if len(m.tokens) == 0 {
		return ""
	}
	return m.text[m.tokens[0][0]:m.tokens[0][1]]
}

func (m *mathReader) next() string {
	token := m.peek()
	m.tokens = m.tokens[min(1, len(m.tokens)):]
	return token
}

// list reads up to and including end.
func (m *mathReader) list(end string) bool {
	scripts := "" // those of the latest item: TeX refuses a second of either kind
	for {
		switch token := m.next(); token {
		case end:
			return true
		case "^", "_", "'":
			for token == "'" && m.peek() == "'" {
				m.next()
			}
			kind := strings.ReplaceAll(token, "'", "^")
			if strings.Contains(scripts, kind) || token != "'" && !m.argument(true) {
				return false
			}
			scripts += kind
		case `\rm`, `\bf`, `\it`, `\cal`: // These print nothing, so the item before them is still the latest.
		default:
			if scripts = ""; !m.item(token) {
				return false
			}
		}
	}
}

// argument reads a group or one symbol. A script may also be a command that sets a font.
func (m *mathReader) argument(script bool) bool {
	token := m.next()
	if token == "{" || len(token) == 1 || script && (strings.HasPrefix(token, `\math`) || token == `\text`) {
		return token != "'" && token != "~" && m.item(token)
	}
	return strings.Contains(symbolsInScripts, " "+token+" ")
}

const symbolsInScripts = ` \alpha \beta \gamma \delta \epsilon \varepsilon \zeta \eta \theta \kappa \lambda \mu \nu \xi \pi \rho \sigma \tau \phi \varphi` +
	` \chi \psi \omega \Gamma \Delta \Lambda \Sigma \Phi \Psi \Omega \infty \pm \mp \ast \star \circ \odot \oplus \perp \prime \dagger \ell `

func (m *mathReader) item(token string) bool {
	switch token {
	case "{":
		return m.list("}")
	case `\left`:
		return m.delimiter() && m.list(`\right`) && m.delimiter()
	case `\text`, `\textrm`, `\textit`, `\textbf`, `\mbox`:
		return m.peek() == "{" && plainText().MatchString(m.text[m.tokens[0][0]:]) && m.argument(false)
	case `\sqrt`:
		return m.peek() != "[" && m.argument(false)
	}
	if len(token) == 1 {
		return token[0] < utf8.RuneSelf && !strings.Contains(`}^_#%&$\`, token)
	}
	arguments, known := mathCommands()[token]
	for ; known && arguments > 0; arguments-- {
		known = m.argument(false)
	}
	return known || token == `\ `
}

func (m *mathReader) delimiter() bool {
	return strings.Contains(` ( ) [ ] | . \| \langle \rangle \lbrace \rbrace `, " "+m.next()+" ")
}
