package signin_test

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/oauth"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/store/pgtest"
	"github.com/caphost/caphost/host/internal/store/postgres"
)

func TestTwoHostsAndTheProvider(t *testing.T) {
	t.Parallel()
	c := newCompany(t)
	database := pgtest.Start(t).Database(t)
	shared := c.config + fmt.Sprintf("ledger { url = %q }", database)

	// The first host begins on SQLite, and its sign-ins move with it.
	one := harness.Start(t, c.config)
	c.to(one)
	early := newApp(t, c.tools.URL, "Early", redirect)
	moved := early.redeem(early.consent().submit("decision", "company").logIn("fay"))
	one.Stop()
	one.Write("plugins.hcl", shared)
	one.Run("migrate")
	one.Start()
	two := harness.Start(t, shared)
	hosts := []*harness.Host{one, two}

	ledger := must.Get(store.New(t.Context(), must.Get(postgres.Open(t.Context(), database))))
	defer func() { _ = ledger.Close() }()
	// overnight makes it long since the provider was asked about a person.
	overnight := func(who string) {
		must.Get(ledger.SignIns().Change(t.Context(), list(one, "--who", who)[0].ID, func(in *oauth.SignIn) ([]oauth.Token, error) {
			in.AskedAt = call.Time(time.Now().Add(-14 * time.Hour))
			in.CheckedAt = in.AskedAt
			return nil, nil
		}))
	}
	requests := func() int { return must.Get(strconv.Atoi(newVisitor(t).send(c.issuer+"/test/count", "").text)) }

	bearer(two, moved).Insist(`{}`)
	overnight("fay")
	fay := bearer(two, early.refresh(two.URL(), moved))

	// Each step is on the other host.
	c.to(one)
	a := newApp(t, c.tools.URL, "App", redirect)
	c.to(two)
	consent := a.consent()
	c.to(one)
	login := consent.submit("decision", "company")
	c.to(two)
	choice := login.logIn("bob")
	c.to(one)
	allowed := choice.submit("decision", "tenant", "tenant", "research")
	c.to(two)
	first := a.redeem(allowed)
	execution := "/v1/executions/" + bearer(one, first).Insist(`{}`).Execution.ID
	equal(t, "his own execution", must.Get(bearer(two, first).Do(http.MethodGet, execution, "")).Status, 200)
	equal(t, "his, for her", must.Get(fay.Do(http.MethodGet, execution, "")).Status, 404)

	// The provider rotates its refresh tokens, and would end the sign-in if two hosts used one.
	sessions := [10]page{first, first, first, first, first, first, first, first, first, first}
	for range 2 {
		overnight("bob")
		var all sync.WaitGroup
		for i := range sessions {
			all.Go(func() {
				for from := sessions[i]; ; {
					// A busy machine can make the ledger seem away, and a client then tries again.
					if sessions[i] = a.refresh(hosts[i%2].URL(), from); !strings.Contains(sessions[i].text, "its ledger") {
						return
					}
				}
			})
		}
		all.Wait()
		for i, tokens := range sessions {
			bearer(hosts[(i+1)%2], tokens).Insist(`{}`)
		}
	}

	newVisitor(t).send(c.issuer+"/test/remove/bob", "")
	overnight("bob")
	a.refresh(one.URL(), sessions[0]).is(400, "invalid_grant", "no longer vouches")
	awaitRefusal(bearer(two, first))

	one.Run("sign-in", "revoke", "--who", "Fay@example.com")
	for _, h := range hosts {
		awaitRefusal(bearer(h, moved))
	}
	equal(t, "sign-ins", len(list(one)), 0)

	jwt := func(audience string) harness.Client {
		return bearer(one, newVisitor(t).send(c.issuer+"/token", url.Values{"grant_type": {"client_credentials"}, "scope": {"mcp"}, "resource": {audience}}.Encode(),
			"Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte("robot:robot"))))
	}
	robot := jwt(c.tools.URL + "/v1/mcp")
	robot.Insist(`{}`)
	equal(t, "who", harness.Get[struct{ Tenant, Subject string }](robot, "/v1/me"), struct{ Tenant, Subject string }{"research", "robot"})
	jwt("https://other.example/v1/mcp").Expect(call.Unauthenticated, harness.MCP202607, "echo", `{}`)
	newVisitor(t).send(one.Status().AdminURL+"/admin/v1/tenants", "", "Authorization", "Bearer "+robot.Key).is(401)

	before, began, parts := requests(), time.Now(), strings.Split(robot.Key, ".")
	for i := range 300 {
		header := base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"alg":%q,"kid":"%d"}`, []string{"RS256", "none"}[i%2], i))
		harness.Client{Host: one, Key: header + "." + parts[1] + "." + []string{parts[2], ""}[i%2]}.Expect(call.Unauthenticated, harness.HTTP, "echo", `{}`)
	}
	if made := requests() - before; made > 2*(1+int(time.Since(began)/(10*time.Second))) {
		t.Errorf("300 bad tokens made %d requests to the provider", made)
	}
	one.Settle()
	one.Run("audit", "verify")
	if log := one.Log() + two.Log(); strings.Contains(log, "zsa_") || strings.Contains(log, "zsr_") || strings.Contains(log, "the secret") {
		t.Errorf("a secret is in the log: %s", log)
	}
}
