package app

import (
	"context"
	"time"

	"github.com/caphost/caphost/host/internal/config"
	"github.com/caphost/caphost/host/internal/disk"
	"github.com/caphost/caphost/host/internal/upkeep"
	"github.com/caphost/caphost/sdk/budget"
)

// adminConnections is the most that the admin listener keeps.
const adminConnections = 1024

// connections returns the most for each listener. They leave a quarter of the
// open files, and more with many plugins, for the store and for starting plugins.
func (h *host) connections() (clients, admin int) {
	const perPlugin = 6
	files := openFiles()
	files = max(files-max(files/4, 96+perPlugin*len(h.first.Plugins)), files/4)
	admin = min(files/8, adminConnections)
	return min(files-admin, h.pools.Connections), admin
}

func (h *host) measureDisk(context.Context) (time.Duration, error) {
	return disk.MeasureEvery, h.disk.Measure()
}

// shrink gives back the space that retention has freed, and reports whether there is more.
func (h *host) shrink(ctx context.Context) (more bool, err error) {
	state := h.disk.State()
	spare, more, err := h.store.Shrink(ctx, state.Free, state.Low())
	h.disk.Reusable(spare)
	return more, err
}

// streamBytes keeps an embedded stream of the default size from filling a small disk.
func (h *host) streamBytes() int64 {
	n, size := h.first.NATS, h.disk.State().Size
	if n.URL == "" && n.MaxBytes == config.DefaultStreamBytes && size > 0 {
		return min(n.MaxBytes, size/8)
	}
	return n.MaxBytes
}

// pluginMemory is what a plugin's calls are fitted into.
func pluginMemory(p config.Plugin) int64 {
	if p.Sandbox.Enabled && p.Sandbox.Memory > 0 {
		return p.Sandbox.Memory
	}
	return 4 * config.DefaultMemory
}

// watchMachine looks after memory and the disk, and looks for pauses, until stop is called.
func (h *host) watchMachine() (stop func()) {
	budget.LimitGarbage()
	stopMeasuring := h.every(upkeep.Disk, h.measureDisk)
	stopWatching := background(func(ctx context.Context) {
		h.upkeep.Pauses.Watch(ctx, func(length time.Duration) {
			h.log.Warn("the host did not run for a while; what ran out of time meanwhile counts against no provider", "for", length.Round(time.Second))
		})
	})
	return func() { stopMeasuring(); stopWatching() }
}
