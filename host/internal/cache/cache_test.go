package cache

import (
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestEqualCallsShareOneRunAndNoResultIsStale(t *testing.T) {
	c := New(1 << 20)
	defer c.Close()
	const ttl, work = time.Minute, 5 * time.Second
	synctest.Test(t, func(t *testing.T) {
		random := rand.New(rand.NewPCG(1, 1))
		var mu sync.Mutex
		landed := map[Key]time.Time{}
		var all sync.WaitGroup
		for range 2000 {
			key := Key{Tenant: fmt.Sprint(random.IntN(2)), Provider: fmt.Sprint(random.IntN(2)), Arguments: [32]byte{byte(random.IntN(3))}}
			arrival := time.Duration(random.Int64N(int64(10 * ttl)))
			all.Go(func() {
				time.Sleep(arrival)
				result, flight, leads := c.Join(key, ttl)
				if leads {
					time.Sleep(work)
					mu.Lock()
					if time.Since(landed[key]) < ttl {
						t.Errorf("%v ran again within its lifetime", key)
					}
					landed[key] = time.Now()
					mu.Unlock()
					c.Land(key, ttl, Outcome{Result: fmt.Append(nil, key)})
				}
				if flight != nil {
					<-flight.Landed
					result = &flight.Outcome
				}
				mu.Lock()
				defer mu.Unlock()
				if string(result.Result) != fmt.Sprint(key) || time.Since(landed[key]) >= ttl {
					t.Errorf("%v got %s, from %s ago", key, result.Result, time.Since(landed[key]))
				}
			})
		}
		all.Wait()
	})
}

func TestTheCacheIsBoundedInBytes(t *testing.T) {
	const limit, size = 1 << 20, 50 << 10
	c := New(limit)
	defer c.Close()
	held := 0
	for pass := range 2 {
		for i := range 200 {
			key := Key{Arguments: [32]byte{byte(i)}}
			result, _, leads := c.Join(key, time.Hour)
			if result != nil {
				held += len(result.Result)
			}
			if leads && pass == 0 {
				c.Land(key, time.Hour, Outcome{Result: make([]byte, size)})
			}
		}
		c.results.CleanUp()
	}
	if held > limit || held < limit/2 {
		t.Errorf("it holds %d bytes, with a limit of %d", held, limit)
	}
}
