package redact

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const maxAssignments = 1000

var (
	// secretName goes by a name's end, so that TOKEN_LIMIT and KEY_FILE are none.
	secretName = regexp.MustCompile(`(?i)(token|secret|passw(or)?d|passphrase|(api|access|secret|private)key|authorization|cookie|(^|[^a-z])(key|pat|pass|pwd|auth|sig|signature|credentials?))$`)
	// plainValue is a switch or a file, whatever its name.
	plainValue = regexp.MustCompile(`(?i)^(|true|false|none|null|[~.]{0,2}/.*\.[a-z0-9]{2,5})$`)
	bearer     = regexp.MustCompile(`(?i)\b(?:bearer|basic) +([a-z0-9._~+/=-]{12,})`)
	scheme     = regexp.MustCompile(`(?i)^(bearer|basic|token)( +|$)`)
	password   = regexp.MustCompile(`://[^/:@\s]*:([^/\s]+)@`)
	assignment = regexp.MustCompile(`([A-Za-z][\w.-]*)(?:=|"\s*:\s*"|: +)`)
)

// Find returns the parts of a variable's or a header's value that its name or
// their form shows to be secret. It is a guess, for values that nobody has
// marked, and errs towards leaving ordinary text alone.
func Find(name, value string) (secrets []string) {
	if secretName.MatchString(name) && !plainValue.MatchString(value) {
		return []string{value}
	}
	for _, found := range slices.Concat(bearer.FindAllStringSubmatch(value, -1), password.FindAllStringSubmatch(value, -1)) {
		secrets = append(secrets, found[1])
	}
	for _, at := range assignment.FindAllStringSubmatchIndex(value, maxAssignments) {
		if !secretName.MatchString(value[at[2]:at[3]]) {
			continue
		}
		found := scheme.ReplaceAllString(value[at[1]:], "")
		if end := strings.IndexAny(found, " \t\n&;\""); end >= 0 {
			found = found[:end]
		}
		if !plainValue.MatchString(found) {
			secrets = append(secrets, found)
		}
	}
	for _, secret := range secrets {
		if decoded, err := url.PathUnescape(secret); err == nil && decoded != secret {
			secrets = append(secrets, decoded)
		}
	}
	return slices.Compact(secrets)
}

// FindArgument is Find for a word of a command, which the flag before it may name.
func FindArgument(command []string, i int) []string {
	if i > 0 && strings.HasPrefix(command[i-1], "-") && !strings.Contains(command[i-1], "=") && !strings.HasPrefix(command[i], "-") {
		return Find(command[i-1], command[i])
	}
	return Find("", command[i])
}
