package effects

import "bytes"

// The endings with which the SDK's own messages advise another call.
const (
	TryAgain   = "; try again later"
	AskForLess = "; ask for less"
)

// TooLarge begins the message for a result that no host would take.
const TooLarge = "the result is over the limit of 8 MiB"

// WithoutAdvice removes the advice, for an action that may have had an
// effect. That is done as the action ends: whatever makes an error may have no
// context, and cannot know what the action's other steps did.
func WithoutAdvice(message []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimSuffix(message, []byte(TryAgain)), []byte(AskForLess))
}
