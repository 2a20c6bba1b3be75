package console

import (
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/caphost/caphost/host/internal/audit"
)

// percent is a place in a chart. With no other unit in it, a chart fills any
// width without stretching its text.
type percent float64

func (p percent) String() string { return strconv.FormatFloat(float64(p), 'f', 2, 64) + "%" }

// series is one quantity, with a value for each slot. NaN is no value.
type series struct {
	Name, Class string
	// outcome is the filter that lists the calls which it counts, if it counts any.
	outcome string
	values  []float64
}

// slot is one step along the axis of time.
type slot struct {
	// Name says which step it is, and Tick, if set, is written under it.
	Name, Tick string
	// These are the filters that select its calls.
	tenant, provider, since, until string
}

// link leads to the slot's calls that have an outcome, or to all.
func (s slot) link(outcome string) string {
	return link("/calls", "tenant", s.tenant, "provider", s.provider, "status", outcome, "since", s.since, "until", s.until)
}

// chart is drawn as SVG by the template "chart".
type chart struct {
	Title   string
	Series  []series
	Empty   bool
	Levels  []level
	Columns []column
	Strokes []stroke
}

type level struct {
	Y    percent
	Text string
}

type column struct {
	slot
	X, Width, Middle percent
	BarX, BarWidth   percent
	Bars             []bar
	// Values holds each series' value.
	Values    []cell
	Tip, Link string
}

type cell struct{ Text, Link string }

type bar struct {
	Class     string
	Y, Height percent
}

// stroke joins two values of a series. One of no length shows as a dot.
type stroke struct {
	Class          string
	X1, Y1, X2, Y2 percent
}

// barChart stacks counts. outcome is the filter that selects the calls of all its series together.
func barChart(title, outcome string, slots []slot, all ...series) chart {
	var highest float64
	for i := range slots {
		var sum float64
		for _, s := range all {
			sum += s.values[i]
		}
		highest = max(highest, sum)
	}
	c, top := frame(title, outcome, slots, all, highest, func(n float64) string { return humanize.Comma(int64(n)) }, compact)
	for i := range c.Columns {
		y := percent(100)
		for _, s := range all {
			if s.values[i] > 0 {
				height := max(percent(100*s.values[i]/top), 1) // One failure among thousands still shows.
				y -= height
				c.Columns[i].Bars = append(c.Columns[i].Bars, bar{s.Class, y, height})
			}
		}
	}
	return c
}

// lineChart draws milliseconds, and leaves a gap where there are none.
func lineChart(title string, slots []slot, all ...series) chart {
	var highest float64
	for _, s := range all {
		for _, value := range s.values {
			if value > highest {
				highest = value
			}
		}
	}
	c, top := frame(title, audit.Admitted, slots, all, highest, milliseconds, milliseconds)
	for _, s := range all {
		for i, value := range s.values {
			if math.IsNaN(value) {
				continue
			}
			from := i
			if i > 0 && !math.IsNaN(s.values[i-1]) {
				from = i - 1
			}
			class := s.Class
			if from == i && (i+1 == len(slots) || math.IsNaN(s.values[i+1])) {
				class += " dot"
			}
			c.Strokes = append(c.Strokes, stroke{class, c.Columns[from].Middle, percent(100 - 100*s.values[from]/top), c.Columns[i].Middle, percent(100 - 100*value/top)})
		}
	}
	return c
}

// frame lays out axes and columns, and returns the value at the chart's top.
func frame(title, outcome string, slots []slot, all []series, highest float64, exact, short func(float64) string) (chart, float64) {
	c := chart{Title: title, Series: all, Empty: highest == 0}
	step := roundStep(highest / 4)
	levels := max(math.Ceil(highest/step), 1)
	c.Levels = []level{{100, "0"}}
	for i := 1.0; i <= levels && !c.Empty; i++ {
		c.Levels = append(c.Levels, level{percent(100 - 100*i/levels), short(i * step)})
	}
	width := 100 / percent(len(slots))
	for i, s := range slots {
		x := percent(i) * width
		col := column{slot: s, X: x, Width: width, Middle: x + width/2, BarX: x + width*0.14, BarWidth: width * 0.72, Link: s.link(outcome)}
		tip := []string{s.Name}
		for _, s := range all {
			value := cell{Text: none}
			if !math.IsNaN(s.values[i]) {
				value.Text = exact(s.values[i])
			}
			if s.outcome != "" && s.values[i] > 0 {
				value.Link = col.link(s.outcome)
			}
			col.Values, tip = append(col.Values, value), append(tip, s.Name+": "+value.Text)
		}
		col.Tip = strings.Join(tip, "\n")
		c.Columns = append(c.Columns, col)
	}
	return c, step * levels
}

// roundStep returns the least of 1, 2, 5, 10, 20… that is not below n.
func roundStep(n float64) float64 {
	for power := 1.0; ; power *= 10 {
		for _, step := range []float64{power, 2 * power, 5 * power} {
			if step >= n {
				return step
			}
		}
	}
}

func compact(n float64) string { return strings.ReplaceAll(humanize.SIWithDigits(n, 1, ""), " ", "") }

func milliseconds(n float64) string {
	if n >= 1000 {
		return decimal(n/1000) + " s"
	}
	if n >= 10 {
		n = math.Round(n)
	}
	return decimal(n) + " ms"
}
