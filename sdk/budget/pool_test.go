package budget

import (
	"context"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func fill(p *Pool, name string, amount int64) (holds []Hold) {
	for hold, ok := p.Try(name, amount); ok; hold, ok = p.Try(name, amount) {
		holds = append(holds, hold)
	}
	return holds
}

func TestEachGreedyHolderLeavesRoomForTheNext(t *testing.T) {
	for share, want := range map[Share][3]int{Half: {512, 256, 128}, ThreeQuarters: {768, 192, 48}} {
		p := New(1024, share)
		if got := [3]int{len(fill(p, "a", 1)), len(fill(p, "b", 1)), len(fill(p, "c", 1))}; got != want {
			t.Errorf("share %d: they got %v, want %v", share, got, want)
		}
	}
}

func TestAnyAmountCanBeHadAlone(t *testing.T) {
	p := New(100, Half)
	if holds := fill(p, "a", 1e9); len(holds) != 1 || len(fill(p, "b", 1)) == 0 {
		t.Errorf("%d holds, and %+v", len(holds), p.State())
	}
}

func TestWhoHasLeastIsServedFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := New(4, ThreeQuarters)
		a, _ := fill(p, "a", 1), fill(p, "b", 1)
		served := make(chan string, 3)
		for _, name := range []string{"a", "a", "c"} {
			go func() {
				if _, err := p.Take(t.Context(), name, 1); err == nil {
					served <- name
				}
			}()
			synctest.Wait()
		}
		if !p.Crowds("a", 2) || p.Crowds("b", 2) || p.Crowds("a", 3) {
			t.Errorf("the wrong holder crowds %+v", p.State())
		}
		a[0].Release()
		if synctest.Wait(); len(served) != 1 || <-served != "c" {
			t.Errorf("the one with nothing did not go first: %+v", p.State())
		}
	})
}

func TestNothingIsLostOrOverdrawn(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			random, p := rand.New(rand.NewPCG(seed, 0)), New(100, ThreeQuarters)
			span := func() time.Duration { return time.Duration(random.IntN(50)) * time.Millisecond }
			for range 300 {
				name, amount, start, patience, use := string(rune('a'+random.IntN(4))), random.Int64N(70), span(), span(), span()
				go func() {
					time.Sleep(start)
					ctx, cancel := context.WithTimeout(t.Context(), patience)
					defer cancel()
					hold, _ := p.Take(ctx, name, amount)
					defer hold.Release()
					if s := p.State(); s.Used > s.Size {
						t.Errorf("seed %d: %+v", seed, s)
					}
					time.Sleep(use)
				}()
			}
			time.Sleep(time.Second)
			if s := p.State(); s != (State{Size: 100}) || len(p.holders)+len(p.lines) > 0 {
				t.Errorf("seed %d: %+v and %d holders are left", seed, s, len(p.holders))
			}
		})
	}
}

func TestStalledRepliesOfTwoTenantsLeaveAThirdItsPlace(t *testing.T) {
	began := time.Now()
	read := func(tenant string, patience time.Duration) error {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		t.Cleanup(cancel)
		_, err := io.Copy(io.Discard, Pace(ctx, tenant, strings.NewReader(strings.Repeat("x", 3<<20))))
		return err
	}
	for _, tenant := range []string{"a", "a", "b", "c"} {
		if err := read(tenant, time.Minute); err != nil || HeldUp(tenant, began) {
			t.Fatalf("%s: %v", tenant, err)
		}
	}
	if err := read("a", 0); err == nil || !HeldUp("a", began) {
		t.Errorf("a's third: %v", err)
	}
}
