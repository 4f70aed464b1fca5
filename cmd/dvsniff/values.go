package main

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"dvsniff/dissect"
	"dvsniff/internal/budget"
	"dvsniff/internal/report"
)

// value adapts a function to pflag.Value.
type value struct {
	text string
	set  func(string) error
}

func (v *value) String() string        { return v.text }
func (v *value) Set(text string) error { return v.set(text) }
func (v *value) Type() string          { return "string" }

// one is a flag with a single value, which starts as preset unless that is empty.
func one[T any](target *T, preset string, parse func(string) (T, error)) *value {
	if preset != "" {
		*target, _ = parse(preset) // Presets are constants, and a test parses them all.
	}
	return &value{preset, func(text string) (err error) {
		*target, err = parse(text)
		return err
	}}
}

// each is a flag that may be repeated, or given a list with commas.
func each[T any](target *[]T, parse func(string) (T, error)) *value {
	return eachItem(func(item string) error {
		parsed, err := parse(item)
		*target = append(*target, parsed)
		return err
	})
}

func eachItem(set func(item string) error) *value {
	return &value{set: func(text string) error {
		for item := range strings.SplitSeq(text, ",") {
			if err := set(strings.TrimSpace(item)); err != nil {
				return err
			}
		}
		return nil
	}}
}

func oneOf[T ~string](choices ...T) func(string) (T, error) {
	return func(text string) (T, error) {
		var names []string
		for _, choice := range choices {
			if strings.EqualFold(text, string(choice)) {
				return choice, nil
			}
			names = append(names, string(choice))
		}
		return "", fmt.Errorf("want one of %s", strings.Join(names, ", "))
	}
}

func parseNumber[T uint16 | uint32 | uint64](text string) (T, error) {
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil || uint64(T(n)) != n {
		return 0, fmt.Errorf("want a whole number from 0 to %d", ^T(0))
	}
	return T(n), nil
}

func parsePort(text string) (uint16, error) { return parseNumber[uint16](text) }

func parsePositive(text string) (int, error) {
	n, err := strconv.ParseInt(text, 10, 32)
	if err != nil || n <= 0 {
		return 0, fmt.Errorf("want a whole number from 1 to %d", math.MaxInt32)
	}
	return int(n), nil
}

// parseLargeSize takes K, M and G as powers of 1024, with or without "B" or "iB".
func parseLargeSize(text string) (int64, error) {
	upper := strings.ToUpper(text)
	digits := strings.TrimRight(upper, "KMGIB ")
	unit := strings.TrimSuffix(strings.TrimSuffix(strings.TrimSpace(upper[len(digits):]), "B"), "I")
	shift, known := map[string]int{"": 0, "K": 10, "M": 20, "G": 30}[unit]
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || !known || n <= 0 || n > math.MaxInt64>>shift {
		return 0, errors.New("want a size, such as 512KiB, 64MiB or 2GiB")
	}
	return n << shift, nil
}

// parseSize is for what is held in memory.
func parseSize(text string) (int, error) {
	n, err := parseLargeSize(text)
	if err != nil || n > math.MaxInt32 {
		return 0, errors.New("want a size below 2GiB, such as 512KiB or 64MiB")
	}
	return int(n), nil
}

func parseMemory(text string) (int, error) {
	n, err := parseLargeSize(text)
	if err != nil || n < budget.Least {
		return 0, fmt.Errorf("want a size of %dMiB or more, such as 512MiB or 4GiB", budget.Least>>20)
	}
	return int(min(n, math.MaxInt)), nil
}

func parseHost(text string) (netip.Prefix, error) {
	if prefix, err := netip.ParsePrefix(text); err == nil {
		return prefix.Masked(), nil
	}
	address, err := netip.ParseAddr(strings.Trim(text, "[]"))
	if err != nil {
		return netip.Prefix{}, errors.New("want an IP address or a CIDR prefix; names are not looked up")
	}
	address = address.Unmap().WithZone("")
	return netip.PrefixFrom(address, address.BitLen()), nil
}

func parseTime(text string) (time.Duration, error) {
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return 0, errors.New("want a time above zero with its unit, such as 250ms or 30s")
	}
	return d, nil
}

// parseCaller takes whatever is no address as a name. It drops a port, since a caller is known by its host.
func parseCaller(text string) report.Caller {
	if endpoint, err := netip.ParseAddrPort(text); err == nil {
		text = endpoint.Addr().String()
	}
	if hosts, err := parseHost(text); err == nil {
		return report.Caller{Hosts: hosts}
	}
	return report.Caller{Name: text}
}

func (c *config) ignore(name string) error {
	if rule, ok := dissect.RuleID(name).Rule(); ok {
		c.dissect.Ignore = append(c.dissect.Ignore, rule.ID)
	} else if rule, ok := dissect.ProblemKind(name).Rule(); ok {
		c.dissect.IgnoreProblems = append(c.dissect.IgnoreProblems, rule.Kind)
	} else {
		return errors.New("no such rule or kind of problem; dvsniff --rules lists them")
	}
	return nil
}
