package effects

import "bytes"

// The endings with which the SDK's own messages advise another call.
const (
	TryAgain   = "; try again later"
	AskForLess = "; ask for less"
)

// WithoutAdvice removes those endings, for an action that may have had an
// effect. That is done as the action ends: whatever makes an error may have no
// context, and cannot know what the action's other steps did.
func WithoutAdvice(message []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(message, []byte(TryAgain)), []byte(AskForLess))
}
