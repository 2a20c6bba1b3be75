package status

import (
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/supervisor"
)

// Condition is one word for how a provider serves, which a running process alone
// does not say. The console, "caphost status" and the metrics all show this one.
type Condition string

// The conditions of a provider whose process is running. Any other has that of its phase.
const (
	Running = Condition(supervisor.Running)
	// Failing means that its calls fail, whether or not a circuit is open just now.
	Failing Condition = "failing"
	// KeptOut means that clients are not offered it.
	KeptOut Condition = "kept out"
	// Paused means that its upstream asked for a pause.
	Paused Condition = "paused"
)

// Conditions lists them all.
var Conditions = []Condition{
	Condition(supervisor.Starting), Running, Failing, KeptOut, Paused,
	Condition(supervisor.Unhealthy), Condition(supervisor.Down), Condition(supervisor.Disabled),
}

// Assess sets Condition from the provider's other fields.
func (p *Provider) Assess() {
	switch {
	case p.State != supervisor.Running:
		p.Condition = Condition(p.State)
	case p.Incident.Ongoing():
		p.Condition = Failing
	case !p.Available:
		p.Condition = KeptOut
	case !p.Admission.PausedUntil.IsZero():
		p.Condition = Paused
	default:
		p.Condition = Running
	}
}

// Clock writes times for an operator to read, in usage.timezone.
type Clock struct{ Zone *time.Location }

// Format names the zone, since the text may be read far from the console's footer.
func (c Clock) Format(t call.Time) string {
	return time.Time(t).In(c.Zone).Format("Jan 2 15:04:05 MST")
}

// lagWorthTelling is well above the time that an event takes when all is well.
const lagWorthTelling = 3 * time.Second

// Behind returns the time of the oldest event that a consumer awaits, or zero if it is keeping up.
func Behind(oldest time.Time) call.Time {
	if time.Since(oldest) < lagWorthTelling {
		return call.Time{}
	}
	return call.Time(oldest)
}
