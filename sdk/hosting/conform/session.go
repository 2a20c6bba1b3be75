package conform

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/hosting/schema"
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
	// Credentials are both the plugin's own and the calling tenant's.
	Credentials map[string]string
	// Siblings stand in for the providers that the plugin may call.
	Siblings []Sibling
	// Actions names queries that the operator marks as actions. As in the label
	// of a capability block, a name may end in *.
	Actions []string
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
	// Progress, if set, is told how far the call has come.
	Progress func(hosting.Progress)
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

// Configure hands the plugin its settings, under its own name, and has it list.
// The one process stands for every tenant's.
func (s *Session) Configure(ctx context.Context, settings []byte) (err error) {
	setup := hosting.Setup{Name: s.Description().Name, StateDir: s.subject.StateDir, CommonDir: s.subject.StateDir, Credentials: s.subject.Credentials}
	if s.limits, err = s.Process.Configure(ctx, setup, settings); err != nil {
		return err
	}
	if err := s.List(ctx); err != nil {
		return err
	}
	for _, pattern := range s.subject.Actions {
		// With a mistake in its name, an action would be run as a query is.
		if !slices.ContainsFunc(s.Description().Capabilities, func(c hosting.Capability) bool { return matches(pattern, c.Name) }) {
			return fmt.Errorf("%q is marked as an action, but the plugin has no such capability; it has %q", pattern, s.names())
		}
	}
	return nil
}

func (s *Session) names() (names []string) {
	for _, c := range s.Description().Capabilities {
		if len(names) == 20 {
			return append(names, "…")
		}
		names = append(names, c.Name)
	}
	return names
}

func matches(pattern, name string) bool {
	prefix, open := strings.CutSuffix(pattern, "*")
	return pattern == name || open && strings.HasPrefix(name, prefix)
}

// IsAction reports whether a capability is an action, by the plugin's word or the operator's.
func (s *Session) IsAction(name string) bool {
	capability := s.Description().Capability(name)
	return capability != nil && (capability.Action || slices.ContainsFunc(s.subject.Actions, func(pattern string) bool { return matches(pattern, name) }))
}

// arguments returns what the plugin is to be sent, or the *hosting.Failure with which a host would refuse the call.
func (s *Session) arguments(call Call) ([]byte, error) {
	capability := s.Description().Capability(call.Capability)
	if capability == nil {
		return nil, &hosting.Failure{Code: "not_found", NotRun: true, Message: fmt.Sprintf("the plugin has no capability %q; it has %q", call.Capability, s.names())}
	}
	if capability.Raw() {
		arguments, err := schema.Canonical(call.Arguments)
		faults := schema.Faults{{Problem: "must be a JSON object"}}
		if err == nil && arguments[0] == '{' {
			arguments, faults = capability.Contract().ReadArguments(arguments, s.IsAction(call.Capability))
		}
		return arguments, invalid(faults)
	}
	if call.FromStruct {
		call.Arguments = capability.Input.Arguments(call.Arguments)
	}
	validate := capability.Input.Validate
	if s.IsAction(call.Capability) {
		validate = capability.Input.ValidateClearing
	}
	return call.Arguments, invalid(validate(call.Arguments))
}

func invalid(faults schema.Faults) error {
	if faults == nil {
		return nil
	}
	return &hosting.Failure{Code: "invalid_argument", NotRun: true, Message: faults.String()}
}

// Reply is a call's success.
type Reply struct {
	Result []byte
	// Attachments is a JSON list of hosting.Attachment, or nil.
	Attachments []byte
	// Units is what it costs, unless the operator sets another price.
	Units int64
}

// Call checks the arguments and makes the call. A zero timeout is the
// capability's own, or else the plugin's. The error is a *hosting.Failure unless
// the plugin gave no answer. When ctx ends, an action is asked to stop, and is
// given a moment to say whether it happened.
func (s *Session) Call(ctx context.Context, call Call, timeout time.Duration) (Reply, error) {
	arguments, err := s.arguments(call)
	if err != nil {
		return Reply{}, err
	}
	if err := ctx.Err(); err != nil {
		return Reply{}, err
	}
	policy := s.Description().Capability(call.Capability).Policy
	if timeout == 0 && policy.Timeout != nil {
		timeout = *policy.Timeout
	}
	timeout = cmp.Or(timeout, s.limits.Timeout, defaultTimeout)
	id := rand.Text()
	request := &protocol.CallRequest{
		Capability: call.Capability, Arguments: arguments, TimeoutMs: protocol.Millis(timeout),
		Tenant: "test", RequestId: "req_" + id, InvocationId: "inv_" + id, ExecutionId: "exe_" + id, Action: s.IsAction(call.Capability),
		Credentials: s.subject.Credentials,
	}
	for _, sibling := range s.subject.Siblings {
		request.Siblings = append(request.Siblings, &protocol.Sibling{Capability: sibling.Capability, Provider: sibling.Provider})
	}
	wanted := ctx
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout+grace)
	defer cancel()
	defer context.AfterFunc(wanted, func() { time.AfterFunc(grace, cancel) })()
	reply, err := s.Process.Call(ctx, request, hosting.Hooks{
		Sibling:  func(child *protocol.SiblingCall) *protocol.CallResponse { return s.sibling(ctx, child) },
		Progress: call.Progress, Wanted: wanted,
	})
	if err == nil {
		return Reply{reply.Result, reply.Attachments, s.units(policy, reply.Units)}, nil
	}
	if _, answered := errors.AsType[*hosting.Failure](err); answered {
		return Reply{}, err
	}
	if wanted.Err() != nil {
		return Reply{}, wanted.Err()
	}
	// The plugin's gRPC server may see the deadline pass before ctx does.
	if deadline, _ := ctx.Deadline(); time.Until(deadline) < grace/10 {
		return Reply{}, fmt.Errorf("it gave no answer within %s of its deadline; pass the call's context to all that waits, and return once it is done", grace)
	}
	select {
	case <-s.Exited():
		return Reply{}, errors.New(s.ExitReason() + "; return an error instead of exiting, and recover in any goroutine that you start")
	case <-time.After(grace):
		return Reply{}, err
	}
}

func (s *Session) units(policy hosting.Policy, charged *int64) int64 {
	switch {
	case policy.Metered && charged != nil:
		return min(*charged, *policy.Units)
	case policy.Units != nil:
		return *policy.Units
	case s.limits.Free:
		return 0
	}
	return 1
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
