package simulate

import (
	"math/rand/v2"
	"time"
)

// Faithful returns a small fleet, chosen by the seed, whose provider keeps every rule and has no outage.
func Faithful(seed uint64, vantage Vantage) Config {
	rng := rand.New(rand.NewPCG(seed, 3))
	c := Config{
		Seed: seed, Vantage: vantage,
		Connectors: 1 + rng.IntN(3), Acceptors: 1 + rng.IntN(2), SharedHost: rng.IntN(3) == 0,
		Connects: 3 + rng.IntN(14), Burst: pick(rng, 1, 4, 16), Standing: pick(rng, 0, 0, 1), Calls: 1 + rng.IntN(3),
		Duration: pick(rng, 20*time.Millisecond, 300*time.Millisecond, 3*time.Second, 12*time.Second),
		Linger:   pick(rng, 0, time.Second, 8*time.Second, 8*time.Second),
		Content:  pick(rng, Distinct, Distinct, Identical, LateDistinct),
		Mishaps:  pick(rng, 0, 0.2, 0.6), Disruptions: pick(rng, 0, 0, 1, 3),
		Reference: rng.IntN(3) > 0, Coalesce: rng.IntN(2) == 0, NetworkLoss: pick(rng, 0, 0, 0, 0.005),
		Sloppy: pick(rng, 0, 0, 0, 0.3), ProviderDials: rng.IntN(5) == 0,
	}
	more := rand.New(rand.NewPCG(seed, 8))
	if vantage.Has(Mutual) {
		c.Acceptors, c.HealthChecks = 2, 1+more.IntN(4)
	}
	if vantage.Has(After) {
		c.Standing, c.StandingCalls, c.OnlyStanding = 1+more.IntN(2), 40, more.IntN(2) == 0
		c.Duration = max(c.Duration, time.Second)
		c.CaptureFrom = warmUp + c.Duration/10 + time.Duration(more.Int64N(int64(c.Duration/5)))
	}
	return c
}

// Faulty returns such a fleet with a fault.
func Faulty(seed uint64, vantage Vantage, fault Fault) Config {
	c, rng := Faithful(seed, vantage), rand.New(rand.NewPCG(seed, 4))
	c.Fault, c.Faults, c.Direction = fault, 1, pick(rng, ToConnector, ToAcceptor)
	c.Disruptions, c.Sloppy = min(c.Disruptions, 1), 0
	if c.Content == Distinct {
		c.Faults += rng.IntN(2)
	} else {
		c.Calls = 3
	}
	switch fault {
	case Misrouted:
		c.Acceptors = 2
	case Crossed:
		c.Burst = 8
	}
	switch {
	case vantage.Has(After):
		// The fault befalls any of the tunnel's frames, so some come before the capture.
		c.OnlyStanding = c.OnlyStanding && fault.Rule() == Skipped.Rule()
	case vantage.Has(Late):
		c.Standing, c.Connects, c.Duration = 1, c.Connects+10, max(c.Duration, time.Second)
		c.Onset = c.Duration / 2
	}
	return c
}

// Troubled returns a fleet with an outage that lasts well beyond five seconds, and no other trouble.
func Troubled(seed uint64, vantage Vantage, outage Outage) Config {
	c, rng := Faithful(seed, vantage), rand.New(rand.NewPCG(seed, 5))
	c.Outage, c.Onset, c.Direction = outage, 4*time.Second, pick(rng, ToConnector, ToAcceptor)
	c.Connectors, c.SharedHost = max(c.Connectors, 2), false
	c.Connects, c.Burst, c.Duration, c.Linger = 20+c.Connects, min(c.Burst, 4), 12*time.Second, 8*time.Second
	c.Mishaps, c.Disruptions, c.NetworkLoss, c.Sloppy = min(c.Mishaps, 0.2), 0, 0, 0
	if vantage.Has(After) {
		c.CaptureFrom = c.Onset + 200*time.Millisecond + time.Duration(rng.Int64N(int64(2*time.Second)))
		c.StandingCalls = 60
	}
	switch outage {
	case IdleCut:
		c.Linger += idleTimeout
	case DialsRefused, DialsIgnored:
		c.ProviderDials = false
	}
	return c
}

// Failing returns a fleet in which two connectors keep calling two acceptors, and one of the Failures begins.
func Failing(seed uint64, vantage Vantage, outage Outage) Config {
	c := Troubled(seed, vantage, outage)
	c.Acceptors, c.Connects, c.Rounds = 2, 4, 14
	if outage == HalfErr {
		c.Rounds = 20 // so that chance leaves ten errors
	}
	return c
}

// Noisy returns a healthy fleet with the refusals, errors and waits of an ordinary day.
func Noisy(seed uint64, vantage Vantage) Config {
	c, rng := Faithful(seed, vantage), rand.New(rand.NewPCG(seed, 10))
	c.Noise, c.Rounds, c.Duration = true, pick(rng, 4, 12, 36), pick(rng, 12*time.Second, 30*time.Second, 10*time.Minute)
	c.Connects, c.Mishaps, c.Disruptions, c.Sloppy, c.OnlyStanding = 4, 0, 0, 0, false
	return c
}

// Mixed returns a vantage, chosen by the seed, that may combine any of the points.
func Mixed(seed uint64) Vantage {
	rng := rand.New(rand.NewPCG(seed, 6))
	return pick(rng, Direct, DNAT, Masquerade, Sidecar, DNAT|Masquerade) |
		pick(rng, Direct, Direct, Overlay, SplitVNI, Overlay|SplitVNI) |
		pick(rng, Direct, Direct, Proxy) |
		pick(rng, Direct, Direct, Late) |
		pick(rng, Direct, Direct, Direct, Lossy) |
		pick(rng, Direct, Direct, Direct, Direct, Hosts, Hosts|NoProvider, Merged)
}

// Combined returns Mixed with some of the points that it lacks.
func Combined(seed uint64) Vantage {
	rng := rand.New(rand.NewPCG(seed, 9))
	v := Mixed(seed) | pick(rng, Direct, Direct, Mutual) | pick(rng, Direct, Direct, Direct, Late|After)
	switch {
	case v.Has(Merged):
		return v // Merging sorts by time, and keeps no statistics.
	case v.Has(NoProvider):
		return v | pick(rng, Direct, Rotated) | pick(rng, Direct, OneHost)
	case v.Has(Hosts):
		return v | pick(rng, Direct, Rotated)
	}
	return v | pick(rng, Rotated, Stepped, Stray, Rotated|Stray) | pick(rng, Direct, Direct, Drops)
}
