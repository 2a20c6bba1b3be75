package conform

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/protocol"
)

const (
	// defaultTimeout is a host's, for a plugin that declares none.
	defaultTimeout = 30 * time.Second
	// grace is how long a plugin may take over what should be instant. It is
	// generous, as checks share their machine with compilers and other tests.
	grace = 3 * time.Second
)

// Subject is a plugin, and all that a host would give it.
type Subject struct {
	Spec hosting.Spec
	// Settings is a JSON object, or nil.
	Settings []byte
	StateDir string
	// Siblings stand in for the providers that the plugin may call.
	Siblings []Sibling
}

// Sibling stands in for another provider.
type Sibling struct {
	Capability, Provider string
	Answer               func(ctx context.Context, arguments []byte) *protocol.CallResponse
}

// Call is one call to make.
type Call struct {
	Capability string
	// Arguments is a JSON object.
	Arguments []byte
	// FromStruct says that a zero in Arguments stands for the field's default.
	FromStruct bool
}

// String gives the capability and the start of the arguments.
func (c Call) String() string { return fmt.Sprintf("%s %.200s", c.Capability, c.Arguments) }

// Session calls a running plugin as a host would, with no ledger or admission.
type Session struct {
	*hosting.Process
	subject Subject
	limits  hosting.Limits
}

// Launch starts the subject's process. The caller must Stop it.
func Launch(ctx context.Context, subject Subject) (*Session, error) {
	p, err := hosting.Launch(ctx, subject.Spec)
	if err != nil {
		return nil, err
	}
	return &Session{Process: p, subject: subject}, nil
}

// Configure hands the plugin its settings, under its own name.
func (s *Session) Configure(ctx context.Context, settings []byte) (err error) {
	s.limits, err = s.Process.Configure(ctx, s.Description().Name, s.subject.StateDir, settings)
	return err
}

// Call checks the arguments and makes the call. A zero timeout is the plugin's
// own. The error is a *hosting.Failure unless the plugin gave no answer.
func (s *Session) Call(ctx context.Context, call Call, timeout time.Duration) ([]byte, error) {
	capability := s.Description().Capability(call.Capability)
	if capability == nil {
		var names []string
		for _, c := range s.Description().Capabilities {
			names = append(names, c.Name)
		}
		return nil, &hosting.Failure{Code: "not_found", Message: fmt.Sprintf("the plugin has no capability %q; it has %q", call.Capability, names)}
	}
	if call.FromStruct {
		call.Arguments = capability.Input.Arguments(call.Arguments)
	}
	if faults := capability.Input.Validate(call.Arguments); faults != nil {
		return nil, &hosting.Failure{Code: "invalid_argument", Message: faults.String()}
	}
	timeout = cmp.Or(timeout, s.limits.Timeout, defaultTimeout)
	id := rand.Text()
	request := &protocol.CallRequest{
		Capability: call.Capability, Arguments: call.Arguments, TimeoutMs: protocol.Millis(timeout),
		Tenant: "test", RequestId: "req_" + id, InvocationId: "inv_" + id, ExecutionId: "exe_" + id, Action: capability.Action,
	}
	for _, sibling := range s.subject.Siblings {
		request.Siblings = append(request.Siblings, &protocol.Sibling{Capability: sibling.Capability, Provider: sibling.Provider})
	}
	ctx, cancel := context.WithTimeout(ctx, timeout+grace)
	defer cancel()
	reply, err := s.Process.Call(ctx, request, hosting.Hooks{Sibling: func(child *protocol.SiblingCall) *protocol.CallResponse { return s.sibling(ctx, child) }})
	if _, answered := errors.AsType[*hosting.Failure](err); err == nil || answered {
		return reply.Result, err
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return nil, ctx.Err()
	}
	// The plugin's gRPC server may see the deadline pass before ctx does.
	if deadline, _ := ctx.Deadline(); time.Until(deadline) < grace/10 {
		return nil, fmt.Errorf("it gave no answer within %s of its deadline; pass the call's context to all that waits, and return once it is done", grace)
	}
	select {
	case <-s.Exited():
		return nil, errors.New(s.ExitReason() + "; return an error instead of exiting, and recover in any goroutine that you start")
	case <-time.After(grace):
		return nil, err
	}
}

func (s *Session) sibling(ctx context.Context, child *protocol.SiblingCall) *protocol.CallResponse {
	i := slices.IndexFunc(s.subject.Siblings, func(sibling Sibling) bool {
		return sibling.Capability == child.GetSibling().GetCapability() && sibling.Provider == child.GetSibling().GetProvider()
	})
	if i < 0 {
		return &protocol.CallResponse{Failure: &protocol.Failure{Code: "not_found", Message: []byte("there is no such sibling")}}
	}
	return s.subject.Siblings[i].Answer(ctx, child.GetArguments())
}
