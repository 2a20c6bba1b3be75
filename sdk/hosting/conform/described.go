package conform

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/caphost/caphost/sdk/hosting"
	"github.com/caphost/caphost/sdk/hosting/schema"
)

// eachField visits the named fields of s, at any depth.
func eachField(s *schema.Schema, visit func(path string, field *schema.Schema)) {
	s.Walk(func(path string, parent *schema.Schema) {
		for _, p := range parent.Properties {
			visit(strings.TrimPrefix(path+"."+p.Name, "."), p.Schema)
		}
	})
}

var providerName = regexp.MustCompile(`^[a-z0-9_-]{1,64}$`)

func (c *checker) descriptions(context.Context) (found []string) {
	d := c.session.Description()
	if !providerName.MatchString(d.Name) {
		found = append(found, fmt.Sprintf("the plugin's name %q cannot label a block in plugins.hcl; rename it to match %s", d.Name, providerName))
	}
	for _, capability := range d.Capabilities {
		if strings.TrimSpace(capability.Description) == "" {
			found = append(found, fmt.Sprintf("%s has no description; say what it answers and when a model should use it", capability.Name))
		}
		eachField(capability.Input, func(path string, field *schema.Schema) {
			if strings.TrimSpace(field.Description) == "" {
				found = append(found, fmt.Sprintf(`the argument %s of %s has no description; add one (in Go, a doc:"…" tag)`, path, capability.Name))
			}
		})
	}
	eachField(d.Settings, func(path string, field *schema.Schema) {
		if strings.TrimSpace(field.Description) == "" {
			found = append(found, fmt.Sprintf(`the setting %s has no description; add one (in Go, a doc:"…" tag)`, path))
		}
	})
	return found
}

var secretName = regexp.MustCompile(`(?i)(password|secret|token|(api|private|access)_?key)$`)

func (c *checker) secrets(context.Context) (found []string) {
	eachField(c.session.Description().Settings, func(path string, field *schema.Schema) {
		if field.Type == schema.String && !field.WriteOnly && secretName.MatchString(path) {
			found = append(found, fmt.Sprintf(`the setting %s would not be kept out of logs; make it an sdk.Secret ("writeOnly": true)`, path))
		}
	})
	return found
}

func (c *checker) settings(ctx context.Context) []string {
	if c.plan.Typed != nil {
		var err error
		if c.plan.Settings, err = c.plan.Typed(c.session.Description()); err != nil {
			return problems(err)
		}
	}
	err := c.session.Configure(ctx, c.plan.Settings)
	if _, wrong := errors.AsType[*hosting.SettingsError](err); wrong {
		return []string{err.Error() + "; give the check settings that work, with --set or sdktest.Settings"}
	}
	c.pace = rate.NewLimiter(rate.Inf, 1)
	if limits := c.session.limits; limits.RateCalls > 0 && !c.plan.Unpaced {
		c.pace = rate.NewLimiter(rate.Every(limits.RatePer/time.Duration(limits.RateCalls)), 1)
	}
	return problems(err)
}

func (c *checker) health(ctx context.Context) []string {
	ctx, cancel := context.WithTimeout(ctx, grace)
	defer cancel()
	switch health, err := c.session.Health(ctx); {
	case err != nil:
		return []string{fmt.Sprintf("it did not answer Health within %s, and a host would replace it; answer at once, from what is already known", grace)}
	case health.Problem != "":
		return []string{fmt.Sprintf("it reports %q, and a host would give it no calls; mend that, or the health check", health.Problem)}
	}
	return nil
}

func (c *checker) exit(context.Context) []string {
	c.session.Abandon()
	select {
	case <-c.session.Exited():
		return nil
	case <-time.After(2 * grace):
		return []string{"it would outlive a host that was killed; exit when the descriptor named by CAPHOST_LIFELINE_FD reaches end of file"}
	}
}
