package config

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net"
	"net/netip"
	"net/url"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // usage.timezone must work where the system has no zones

	"github.com/dustin/go-humanize"

	"github.com/caphost/caphost/sdk/hosting"
)

// A reader converts a value of the file, a variable or a flag. Its error says
// what was expected, and never what was found: any value may come from env()
// or file(), and the position shows it well enough.
type reader[T any] func(value any) (T, error)

// scalar makes a reader from a parser of text. Numbers and booleans count as
// their text, since env() and variables have no other way to give them.
func scalar[T any](expected string, parse func(string) (T, bool)) reader[T] {
	return func(value any) (v T, err error) {
		s, ok := asText(value)
		if ok {
			v, ok = parse(strings.TrimSpace(s))
		}
		if !ok {
			err = errors.New("expected " + expected)
		}
		return v, err
	}
}

func asText(value any) (string, bool) {
	switch value.(type) {
	case string, outside, json.Number, bool:
		return fmt.Sprint(value), true
	}
	return "", false
}

func text(value any) (string, error) {
	s, ok := asText(value)
	if !ok {
		return "", errors.New("expected text in quotes")
	}
	return s, nil
}

// orEmpty lets "" stand for a setting that is left out, as in env("URL", "").
func orEmpty(read reader[string]) reader[string] {
	return func(value any) (string, error) {
		if value == "" {
			return "", nil
		}
		return read(value)
	}
}

// orNone reads "none" as the zero value.
func orNone[T any](read reader[T]) reader[T] {
	return func(value any) (v T, err error) {
		if s, _ := asText(value); strings.EqualFold(strings.TrimSpace(s), "none") {
			return v, nil
		}
		if v, err = read(value); err != nil {
			err = fmt.Errorf(`%w, or "none"`, err)
		}
		return v, err
	}
}

func pointer[T any](read reader[T]) reader[*T] {
	return func(value any) (*T, error) {
		v, err := read(value)
		return &v, err
	}
}

func listOf[T any](read reader[T]) reader[[]T] {
	return func(value any) ([]T, error) {
		items, ok := value.([]any)
		if s, fromOutside := value.(outside); fromOutside {
			for item := range strings.SplitSeq(string(s), ",") {
				items = append(items, outside(strings.TrimSpace(item)))
			}
		} else if !ok {
			return nil, errors.New(`expected a list, such as ["a", "b"]`)
		}
		var list []T
		var wrong []string
		var expected error
		for i, item := range items {
			v, err := read(item)
			if err != nil {
				wrong, expected = append(wrong, "item "+strconv.Itoa(i+1)), err
			}
			list = append(list, v)
		}
		if expected != nil {
			return nil, fmt.Errorf("%s: %w", strings.Join(wrong, ", "), expected)
		}
		return list, nil
	}
}

func oneOf(words ...string) reader[string] {
	return scalar("one of "+strings.Join(words, ", "), func(s string) (string, bool) {
		s = strings.ToLower(s)
		return s, slices.Contains(words, s)
	})
}

func whole[T int | int64](least, most T) reader[T] {
	return scalar(fmt.Sprintf("a whole number from %d to %d", least, most), func(s string) (T, bool) {
		n, err := strconv.ParseInt(s, 10, 64)
		return T(n), err == nil && int64(least) <= n && n <= int64(most)
	})
}

var boolean = scalar("true or false", func(s string) (bool, bool) {
	b, err := strconv.ParseBool(s)
	return b, err == nil
})

var identifier = scalar("a name of 1 to 64 of a-z, 0-9, _ and -", func(s string) (string, bool) {
	return s, labelPattern.MatchString(s)
})

// argumentPath refuses JSONPath and JSON Pointer, which would match nothing and so hide nothing.
var argumentPath = scalar(`names with dots between, such as "card.number" or "*.token"; a list's items need no index`, func(s string) (string, bool) {
	names := strings.Split(s, ".")
	return s, names[0] != "$" && !strings.HasPrefix(s, "/") && !slices.ContainsFunc(names, func(name string) bool {
		return name == "" || name != "*" && strings.ContainsAny(name, "*[]")
	})
})

var digestPattern = regexp.MustCompile(`^[0-9a-fA-F]{64}$`)

var digest = scalar("64 hexadecimal digits, as sha256sum prints them", func(s string) (string, bool) {
	return strings.ToLower(s), digestPattern.MatchString(s)
})

var duration = scalar(`a duration with its unit, such as "0s", "90m" or "7d"`, ParseDuration)

var positiveDuration = scalar(`a duration above zero with its unit, such as "30s", "90m" or "7d"`, func(s string) (time.Duration, bool) {
	d, ok := ParseDuration(s)
	return d, ok && d > 0
})

var longTimeout = scalar(`a duration above zero and up to "24h", such as "10m"`, func(s string) (time.Duration, bool) {
	d, ok := ParseDuration(s)
	return d, ok && d > 0 && d <= hosting.MaxTimeout
})

var units = pointer(whole[int64](0, hosting.MaxUnits))

// ParseDuration reads Go's durations, with days of 24 hours allowed in front.
// Letter case counts, since "1M" may well mean a month.
func ParseDuration(s string) (time.Duration, bool) {
	s = strings.ReplaceAll(s, " ", "")
	days, rest, hasDays := strings.Cut(s, "d")
	if !hasDays {
		d, err := time.ParseDuration(s)
		return d, err == nil && d >= 0
	}
	hours, err := time.ParseDuration(days + "h")
	if err != nil || strings.Trim(days, "0123456789.") != "" || hours > math.MaxInt64/24 {
		return 0, false
	}
	d, err := time.ParseDuration("0s" + rest)
	total := 24*hours + d
	return total, err == nil && total >= 0
}

var size = scalar(`a size of 1MiB or more, such as "512MiB" or "1GB"`, func(s string) (int64, bool) {
	n, err := humanize.ParseBytes(s)
	// A comma is a decimal point to some and ignored by the library.
	return int64(n), err == nil && n >= 1<<20 && n <= math.MaxInt64 && !strings.Contains(s, ",")
})

var rateUnits = map[string]time.Duration{
	"s": time.Second, "sec": time.Second, "second": time.Second,
	"m": time.Minute, "min": time.Minute, "minute": time.Minute,
	"h": time.Hour, "hour": time.Hour,
}

var rate = orNone(scalar(`a rate such as "3/s", "60/m", "1000/h" or "1/3s"`, func(s string) (Rate, bool) {
	if s == "0" {
		return Rate{}, true
	}
	count, span, _ := strings.Cut(strings.ReplaceAll(s, " ", ""), "/")
	calls, err := strconv.Atoi(count)
	per, ok := rateUnits[span]
	if !ok {
		per, ok = ParseDuration(span)
	}
	return Rate{calls, per}, err == nil && ok && calls > 0 && per > 0
}))

var quota = scalar(`a quota such as "10000/day" or "250000/month"`, func(s string) (Quota, bool) {
	count, span, _ := strings.Cut(strings.ReplaceAll(s, " ", ""), "/")
	units, err := strconv.ParseInt(count, 10, 64)
	period := Period(strings.ToLower(span))
	return Quota{units, period}, err == nil && units > 0 && (period == Day || period == Month)
})

var timezone = scalar(`a time zone's IANA name, such as "UTC" or "Asia/Shanghai"`, func(s string) (*time.Location, bool) {
	if strings.EqualFold(s, "UTC") {
		return time.UTC, true
	}
	zone, err := time.LoadLocation(s)
	// Hosts that share a ledger must agree on when a day begins.
	return zone, err == nil && s != "" && s != "Local"
})

var address = scalar(`a host and port, such as "127.0.0.1:8080" or ":8080"`, func(s string) (string, bool) {
	host, port, err := net.SplitHostPort(s)
	_, badPort := strconv.ParseUint(port, 10, 16)
	return s, err == nil && badPort == nil && !strings.ContainsAny(host, "/@ ")
})

var network = scalar(`a network such as "10.0.0.0/8", or one address`, func(s string) (netip.Prefix, bool) {
	if addr, err := netip.ParseAddr(s); err == nil {
		return netip.PrefixFrom(addr.Unmap(), addr.Unmap().BitLen()), true
	}
	prefix, err := netip.ParsePrefix(s)
	return prefix.Masked(), err == nil
})

// plainURL parses a URL that has a host and no user, query or fragment.
func plainURL(s string) (*url.URL, bool) {
	u, err := url.Parse(strings.TrimRight(s, "/"))
	return u, err == nil && u.Scheme != "" && u.Hostname() != "" && !strings.ContainsAny(s, "@?#*")
}

var publicURL = scalar(`a URL such as "https://api.example.com", with no user or query`, func(s string) (string, bool) {
	u, ok := plainURL(s)
	if !ok {
		return "", false
	}
	return u.String(), u.Scheme == "http" || u.Scheme == "https"
})

var origin = scalar(`an origin such as "https://app.example.com", with no path or wildcard`, func(s string) (string, bool) {
	u, ok := plainURL(strings.ToLower(s))
	if !ok {
		return "", false
	}
	// Browsers leave the scheme's own port out of Origin.
	implied := map[string]string{"http": ":80", "https": ":443"}[u.Scheme]
	return u.Scheme + "://" + strings.TrimSuffix(u.Host, implied), u.Path == ""
})

var postgresURL = scalar(`a URL that begins with postgres://; leave it out for SQLite`, func(s string) (string, bool) {
	return s, strings.HasPrefix(s, "postgres://") || strings.HasPrefix(s, "postgresql://")
})

var natsURL = scalar(`URLs such as "nats://host:4222" or "tls://host:4222", with commas between`, func(s string) (string, bool) {
	for server := range strings.SplitSeq(s, ",") {
		u, err := url.Parse(strings.TrimSpace(server))
		if err != nil || u.Host == "" || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) {
			return "", false
		}
	}
	return s, true
})

func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

func pathFrom(dir string) reader[string] {
	return func(value any) (string, error) {
		s, _ := asText(value)
		switch _, fromOutside := value.(outside); {
		case s == "" || strings.ContainsAny(s, "\n\x00"), runtime.GOOS == "windows" && strings.ContainsAny(s, "\t\r"):
			return "", errors.New("expected a path" + backslashHint(s))
		case strings.HasPrefix(s, "~/"):
			return "", errors.New(`~ is not expanded; write "${env("HOME")}/…"`)
		case fromOutside:
			return filepath.Abs(s)
		}
		return absolute(dir, s), nil
	}
}

func commandFrom(dir string) reader[[]string] {
	return func(value any) ([]string, error) {
		command, err := listOf(text)(value)
		if err != nil || len(command) == 0 || command[0] == "" {
			return nil, errors.New(`expected a program and its arguments, such as ["./bin/weather", "--fast"]`)
		}
		if filepath.Base(command[0]) != command[0] {
			command[0], err = pathFrom(dir)(command[0])
		}
		return command, err
	}
}

func environment(value any) (map[string]string, error) {
	values, ok := value.(map[string]any)
	if !ok {
		return nil, errors.New(`expected names and values, such as { REGION = "eu" }`)
	}
	env := map[string]string{}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return nil, errors.New("a variable's name cannot be empty or hold =")
		}
		if env[name], ok = asText(values[name]); !ok {
			return nil, fmt.Errorf("%s: expected text in quotes", name)
		}
	}
	return env, nil
}

// credentials leaves out those that are empty, as from env("TOKEN", "").
func credentials(value any) (map[string]string, error) {
	if _, ok := value.(map[string]any); !ok {
		return nil, errors.New(`expected a block of names and values, such as { token = env("TOKEN") }`)
	}
	values, err := environment(value)
	maps.DeleteFunc(values, func(_, value string) bool { return value == "" })
	return values, err
}

func object(value any) (json.RawMessage, error) {
	values, ok := value.(map[string]any)
	if !ok {
		return nil, errors.New("expected a block: write settings { … }")
	}
	maps.DeleteFunc(values, func(_ string, v any) bool { return v == nil })
	return json.Marshal(values)
}

func hostMemory(value any) (int64, error) {
	bytes, err := size(value)
	if err == nil && bytes < 256<<20 {
		err = errors.New(`must be at least "256MiB"`)
	}
	return bytes, err
}
