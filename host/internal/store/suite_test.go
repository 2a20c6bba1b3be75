package store_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/caphost/caphost/host/internal/call"
	"github.com/caphost/caphost/host/internal/harness/must"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/store"
	"github.com/caphost/caphost/host/internal/store/pgtest"
	"github.com/caphost/caphost/host/internal/store/postgres"
	"github.com/caphost/caphost/host/internal/store/sqlite"
)

// contract is what every engine must make true of a Store. A case's open gives
// a further connection to the same new database each time that it is called.
var contract = map[string]func(t *testing.T, open func() *store.Store){
	"WritesFollowTheModel":                 writesFollowTheModel,
	"OneClaimAndOneOutcomeWin":             oneClaimAndOneOutcomeWin,
	"QuotaIsExactUnderConcurrency":         quotaIsExactUnderConcurrency,
	"QuotaStartsFromUsage":                 quotaStartsFromUsage,
	"ExecutionsArePagedAndFiltered":        executionsArePagedAndFiltered,
	"RetentionSparesRunningAndNew":         retentionSparesRunningAndNew,
	"ALargeResultOutlivesItsLastExecution": aLargeResultOutlivesItsLastExecution,
	"LeasesDecideWhoseWorkItIs":            leasesDecideWhoseWorkItIs,
	"LoneBootEndsAllOthers":                loneBootEndsAllOthers,
	"EventsCountOnce":                      eventsCountOnce,
	"LostEventsAreMissed":                  lostEventsAreMissed,
	"CallsArePagedAndFiltered":             callsArePagedAndFiltered,
	"ChainSurvivesRetention":               chainSurvivesRetention,
	"KeysAreKeptAndRevoked":                keysAreKeptAndRevoked,
	"TrafficSumsTheLog":                    trafficSumsTheLog,
	"SumsAndFiltersAgreeOnClasses":         sumsAndFiltersAgreeOnClasses,
	"IDsLeadToCalls":                       idsLeadToCalls,
	"AFormIsClaimedOnceAndItsSecretErased": aFormIsClaimedOnceAndItsSecretErased,
	"CallsAreCountedAndPagedBothWays":      callsAreCountedAndPagedBothWays,
	"SignInsAreSharedAndEnd":               signInsAreSharedAndEnd,
	"OAuthSignInsAreChangedInTurn":         oauthSignInsAreChangedInTurnListedAndPruned,
	"OddTextFindsNothing":                  oddTextFindsNothing,
	"GuardFollowsTheModel":                 guardFollowsTheModel,
	"OneOfEqualActionsWins":                oneOfEqualActionsWins,
	"AnApprovalIsDecidedAndUsedOnce":       anApprovalIsDecidedAndUsedOnce,
	"WhatRetentionKeepsHoldsUpNothingElse": whatRetentionKeepsHoldsUpNothingElse,
	"TheFirstListingIsTrustedByEveryHost":  theFirstListingIsTrustedByEveryHost,
	"SuccessesCountWithNoQuota":            successesCountWithNoQuota,
	"CallersHaveRecordsOfTheirOwn":         callersHaveRecordsOfTheirOwn,
	"AQuotaIsAnnouncedOnceAtEachMark":      aQuotaIsAnnouncedOnceAtEachMark,
	"RecordedArgumentsGoAroundTheStream":   recordedArgumentsGoAroundTheStream,
}

func TestSQLite(t *testing.T) {
	runContract(t, func(t *testing.T) func() (store.Engine, error) {
		path := filepath.Join(t.TempDir(), sqlite.FileName)
		return func() (store.Engine, error) { return sqlite.Open(t.Context(), path) }
	})
}

func TestPostgres(t *testing.T) {
	server := pgtest.Start(t, "autovacuum=off")
	for _, rows := range []int{-1, 0} { // never, and while empty
		t.Run(fmt.Sprint("WorkStaysLinear/analysed at ", rows), func(t *testing.T) {
			t.Parallel()
			workStaysLinear(t, server, rows)
		})
	}
	runContract(t, func(t *testing.T) func() (store.Engine, error) {
		// A collation that ignores punctuation and case, as many servers' does.
		url := server.Database(t, `LOCALE_PROVIDER icu ICU_LOCALE 'en-u-ka-shifted-kn'`)
		return func() (store.Engine, error) { return postgres.Open(t.Context(), url) }
	})
}

func TestPgbouncer(t *testing.T) {
	server := pgtest.Start(t)
	for mode, setting := range map[string]string{
		"session":     "default_pool_size=100", // A case opens several stores, whose connections each keep a session.
		"transaction": "server_round_robin=1",  // A client seldom gets the same session twice.
	} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			runContract(t, func(t *testing.T) func() (store.Engine, error) {
				url := server.Pooler(t, mode, setting).Database(t)
				return func() (store.Engine, error) { return postgres.Open(t.Context(), url) }
			})
		})
	}
}

func runContract(t *testing.T, database func(*testing.T) func() (store.Engine, error)) {
	for name, check := range contract {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			connect := database(t)
			check(t, func() *store.Store {
				s := must.Get(store.New(t.Context(), must.Get(connect())))
				t.Cleanup(func() { ok(t, s.Close()) })
				return s
			})
		})
	}
}

func ok(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Error(err)
	}
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if g, w := fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want); g != w {
		t.Errorf("%s:\n got %s\nwant %s", what, g, w)
	}
}

var epoch = time.Date(2026, 10, 1, 8, 0, 0, 0, time.UTC)

func running(tenant, invocationID string, at time.Time) ledger.Record {
	return ledger.Record{
		Origin: ledger.Origin{Tenant: tenant, RequestID: call.RequestID.New(at), KeyID: "key_a", Transport: "http", Traceparent: "00-trace"},
		Digest: "digest of " + invocationID,
		Execution: call.Execution{
			ID: call.ExecutionID.New(at), InvocationID: invocationID, Capability: "echo", Provider: "first",
			Status: call.Running, StartedAt: call.Time(at),
		},
	}
}

func write(op ledger.Op, r ledger.Record, charge ledger.Charge) *ledger.Write {
	e := &r.Execution
	w := &ledger.Write{Op: op, Record: &r, Charge: charge}
	facts := ledger.Facts{Capability: e.Capability, Provider: e.Provider, ErrorCode: e.ErrorCode, Execution: e}
	switch op {
	case ledger.OpClaim:
		w.Message = ledger.NewEvent(ledger.TypeAdmitted, epoch, r.Origin, facts).Message()
	case ledger.OpSettle:
		w.Message = ledger.NewEvent(ledger.TypeExecution+string(e.Status), epoch, r.Origin, facts).Message()
	}
	return w
}

func claim(r ledger.Record) *ledger.Write { return write(ledger.OpClaim, r, ledger.Charge{}) }

// settle ends r with a code, or with a success that costs the given units.
func settle(r ledger.Record, code call.Code, units int64) *ledger.Write {
	if r.Execution.Finish(code, time.Time(r.Execution.StartedAt).Add(3*time.Millisecond)); code == "" {
		r.Execution.Usage, r.Result = call.Usage{Units: units, TotalUnits: units}, []byte(`{"text":"国庆 `+r.Execution.ID+`"}`)
	}
	return write(ledger.OpSettle, r, ledger.Charge{})
}

func refusal(tenant string, code call.Code, at time.Time) *ledger.Write {
	origin := ledger.Origin{Tenant: tenant, RequestID: call.RequestID.New(at), Transport: "mcp"}
	return &ledger.Write{Op: ledger.OpNote, Message: ledger.NewEvent(ledger.TypeRefused, at, origin, ledger.Facts{Capability: "假日", ErrorCode: code}).Message()}
}

func commit(t *testing.T, s *store.Store, boot string, writes ...*ledger.Write) {
	t.Helper()
	ok(t, s.Commit(t.Context(), boot, writes))
}

// history writes n ended executions, a second apart, and returns them oldest first.
func history(t *testing.T, s *store.Store, n int) []ledger.Record {
	t.Helper()
	var claims, outcomes []*ledger.Write
	var records []ledger.Record
	for i := range n {
		r := running([]string{"a-b", "ab"}[i%2], fmt.Sprint("id-", i), epoch.Add(time.Duration(i)*time.Second))
		r.Execution.Capability, r.Execution.Provider = []string{"echo", "echo", "other"}[i%3], []string{"first", "second"}[i/4%2]
		end := settle(r, []call.Code{"", "", "", call.ProviderFailed, call.OutcomeUnknown}[i%5], 2)
		claims, outcomes, records = append(claims, claim(r)), append(outcomes, end), append(records, *end.Record)
	}
	commit(t, s, "boot_a", claims...)
	commit(t, s, "boot_a", outcomes...)
	return records
}
