package dissect_test

import (
	"path/filepath"
	"testing"

	sim "dvsniff/internal/testkit/simulate"
)

// ceilings has the highest rate at which each sort of failure may occur in one property. For a fault or an outage that
// is not found, it is a share of those that are provable. For the other sorts, it is a share of the cases.
var ceilings = [failureSorts]float64{
	falseViolation: 0,
	falseWarning:   0,
	falseProblem:   0.001,
	wrongPairing:   0,
	wrongEnder:     0.0005,
	pairingNotMade: 0.0005,
	countedTwice:   0.001,
	wrongOffset:    0.001,
	wrongResults:   0,
	notHealthy:     0,
	faultNotFound:  0.003,
	outageMissed:   0.003,
	twoRunsWarning: 0.006,
}

// vantages are the points of capture that have a subtest of their own. Two more, "mixed" and "combined", join them
// by the seed.
var vantages = []sim.Vantage{
	sim.Direct, sim.DNAT, sim.Masquerade, sim.Overlay, sim.SplitVNI, sim.Sidecar, sim.Proxy, sim.Late, sim.Lossy,
	sim.Hosts, sim.Hosts | sim.NoProvider, sim.Merged, sim.Rotated, sim.Stepped, sim.Stray, sim.Drops, sim.Mutual, sim.Late | sim.After,
	sim.Hosts | sim.NoProvider | sim.OneHost | sim.Mutual,
}

// A faithful provider is never accused, and nothing untrue is said about its tunnels.
func TestFleetFaithful(t *testing.T) {
	eachVantage(t, sim.Faithful, (*trial).findings, (*trial).sockets, (*trial).tunnels, (*trial).problems, (*trial).results)
}

// Every fault that the capture proves is found, once, and nothing else is.
func TestFleetFaults(t *testing.T) {
	eachVantage(t, faulty, (*trial).findings, (*trial).problems)
}

// A healthy fleet has no problem, whatever the capture lacks.
func TestFleetHealthy(t *testing.T) {
	eachVantage(t, healthy, (*trial).findings, (*trial).problems)
}

// Each outage is diagnosed, and laid at the door of the right party alone.
func TestFleetOutages(t *testing.T) {
	eachVantage(t, troubled, (*trial).findings, (*trial).problems, (*trial).results)
}

// Work that fails or slows down is counted, and laid at the door of the right party, daemon, endpoint, caller or listener.
func TestFleetFailing(t *testing.T) {
	eachVantage(t, failingFleet, (*trial).findings, (*trial).problems, (*trial).results)
}

// The refusals, errors and waits of an ordinary day are counted, and are no problem.
func TestFleetNoisy(t *testing.T) {
	eachVantage(t, sim.Noisy, (*trial).findings, (*trial).health, (*trial).results)
}

// Few seeds in many thousands bring about these cases.
func TestFleetRareCases(t *testing.T) {
	for name, config := range map[string]sim.Config{
		"lookalikes under loss":                          sim.Faithful(128012229, sim.Lossy),
		"lookalikes on two clocks":                       sim.Faithful(1024014958, sim.Merged),
		"an announcement whose connect is on another":    sim.Faithful(ownSeed(2374, sim.Merged), sim.Merged),
		"a hang-up in the second of two holes":           sim.Faithful(ownSeed(1531, sim.Lossy), sim.Lossy),
		"a rare frame whose twin comes later":            sim.Faithful(ownSeed(877, sim.Lossy), sim.Lossy),
		"a greeting as the first message":                sim.Faithful(ownSeed(3304, sim.Late), sim.Late),
		"a decline before NAT is known":                  sim.Faithful(2785, sim.Mixed(2785)),
		"a hang-up that crosses a dropped socket":        sim.Faithful(ownSeed(865, sim.Hosts), sim.Hosts),
		"a refusal amid the frames after a late stop":    sim.Faithful(ownSeed(10520, sim.Late), sim.Late),
		"a twin among the first, doubtful frames":        sim.Faithful(ownSeed(31932, sim.Late), sim.Late),
		"an announcement after a late stop":              sim.Faithful(ownSeed(41887, sim.Late), sim.Late),
		"a lookalike that went to another daemon":        faulty(6043, sim.Mixed(6043)),
		"a lookalike that is paired wrongly twice":       faulty(ownSeed(4047, sim.Overlay), sim.Overlay),
		"a reordered frame in a burst of lookalikes":     faulty(ownSeed(4045, sim.Masquerade), sim.Masquerade),
		"a late start on a clock that is barely off":     faulty(12312, sim.Mixed(12312)),
		"a lossy twin that ran ahead":                    faulty(ownSeed(51951, sim.Lossy), sim.Lossy),
		"a late twin that goes its own way":              faulty(51363, sim.Mixed(51363)),
		"a late twin beside a fault":                     faulty(ownSeed(2913, sim.Late), sim.Late),
		"a lossy twin beside a fault":                    faulty(ownSeed(3517, sim.Lossy), sim.Lossy),
		"a finish that overtakes in a late tunnel":       faulty(ownSeed(1019, sim.Late), sim.Late),
		"a repeat after a lookalike has finished":        faulty(ownSeed(3804, sim.Masquerade), sim.Masquerade),
		"duplicates among doubtful frames that enter":    healthy(ownSeed(400282, sim.Stray), sim.Stray),
		"a finish that is lost before a reset":           healthy(410890, sim.Direct),
		"an announcement that a late connect took":       healthy(411118, sim.Mixed(411118)),
		"a segment that is sent again across a cut":      sim.Faithful(ownSeed(410110, sim.Rotated), sim.Rotated),
		"a misrouted lookalike that is finished":         faulty(ownSeed(410139, sim.Overlay), sim.Overlay),
		"an altered lookalike that seems early":          faulty(ownSeed(410597, sim.Stray), sim.Stray),
		"a leak into one of two lookalikes":              faulty(ownSeed(410444, sim.SplitVNI), sim.SplitVNI),
		"a stuck call beside a lookalike's hang-up":      faulty(400011, sim.Direct),
		"a skipped call in a late tunnel":                faulty(ownSeed(410244, sim.Late|sim.After), sim.Late|sim.After),
		"a step at a duplicate acknowledgement":          faulty(ownSeed(400229, sim.Stepped), sim.Stepped),
		"a step between a packet and its copy":           sim.Faithful(420277, sim.Combined(420277)),
		"a repeated finish among lookalikes":             faulty(420686, sim.Direct),
		"a request after a frame that leaked in":         faulty(ownSeed(420556, sim.Late|sim.After), sim.Late|sim.After),
		"exclusion beside a pair with gaps":              healthy(ownSeed(420972, sim.Proxy), sim.Proxy),
		"a step that fits a slow tick":                   troubled(ownSeed(400124, sim.Stepped), sim.Stepped),
		"repeats of bytes older than the capture":        troubled(ownSeed(400039, sim.Late|sim.After), sim.Late|sim.After),
		"a leak into a channel that is found later":      faulty(ownSeed(501708, sim.Late), sim.Late),
		"a tie between clocks that are barely apart":     faulty(501285, sim.Combined(501285)),
		"a second clock that shows after a difference":   healthy(500986, sim.Combined(500986)),
		"exclusion beside a retired pair with gaps":      healthy(ownSeed(501262, sim.Overlay), sim.Overlay),
		"an announcement that a retired pair took":       healthy(ownSeed(420192, sim.Hosts|sim.NoProvider), sim.Hosts|sim.NoProvider),
		"a short slip in a tunnel without a pair":        healthy(420032, sim.Combined(420032)),
		"a close that is never acknowledged":             sim.Faithful(ownSeed(500167, sim.Lossy), sim.Lossy),
		"an unacknowledged close beside a stray time":    healthy(ownSeed(500122, sim.Stray), sim.Stray),
		"an accept scope whose whole end is lost":        healthy(ownSeed(501874, sim.Sidecar), sim.Sidecar),
		"a lost decline that shows a second later":       healthy(ownSeed(501058, sim.Overlay), sim.Overlay),
		"a lost last frame on clocks far apart":          troubled(500771, sim.Combined(500771)),
		"a twin's requests after a burst of drops":       sim.Faithful(ownSeed(501166, sim.Drops), sim.Drops),
		"a twin's replies among duplicates":              sim.Faithful(ownSeed(501146, sim.Lossy), sim.Lossy),
		"a twin's one reply beside unmatched requests":   sim.Faithful(ownSeed(410872, sim.Lossy), sim.Lossy),
		"a lost finish that a reset crosses":             healthy(ownSeed(410290, sim.Late), sim.Late),
		"a second clock that only delays frames":         faulty(300082, sim.Mixed(300082)),
		"refusals on two clocks":                         sim.Faithful(ownSeed(200054, sim.Merged), sim.Merged),
		"unnamed daemons of different pace":              sim.Noisy(200009, sim.Mixed(200009)),
		"a slow handler in older tunnels":                failingFleet(ownSeed(200007, sim.Late|sim.After), sim.Late|sim.After),
		"cut calls that a merged file has twice":         sim.Faithful(ownSeed(600225, sim.Merged), sim.Merged),
		"declines behind a proxy on two clocks":          faulty(600052, sim.Mixed(600052)),
		"announcements whose callers had left":           sim.Faithful(601629, sim.Combined(601629)),
		"announcements that cross a stop":                sim.Faithful(ownSeed(601885, sim.Merged), sim.Merged),
		"finishes that cross the close of a caller":      sim.Faithful(ownSeed(600096, sim.Hosts), sim.Hosts),
		"a stop that crosses a dropped socket":           sim.Faithful(ownSeed(601364, sim.Hosts), sim.Hosts),
		"a stop on a scope older than the capture":       faulty(ownSeed(600985, sim.Late|sim.After), sim.Late|sim.After),
		"a connector's part that ends first":             sim.Faithful(ownSeed(602054, sim.Merged), sim.Merged),
		"an acceptor's part that ends first":             sim.Faithful(ownSeed(600984, sim.Merged), sim.Merged),
		"an absence between two parts":                   faulty(ownSeed(600701, sim.Merged), sim.Merged),
		"a short step amid ten calls":                    sim.Faithful(ownSeed(601165, sim.Stepped), sim.Stepped),
		"ten answers behind one lost segment":            sim.Faithful(ownSeed(600318, sim.Late|sim.After), sim.Late|sim.After),
		"an error before a hole that stays open":         healthy(ownSeed(601974, sim.SplitVNI), sim.SplitVNI),
		"an error before a lost finish":                  healthy(601118, sim.Mixed(601118)),
		"a misroute that leaves a rival without":         faulty(ownSeed(600663, sim.Overlay), sim.Overlay),
		"a misroute that makes a rival seem early":       faulty(ownSeed(602091, sim.Overlay), sim.Overlay),
		"a misroute that shifts its whole burst":         faulty(ownSeed(602211, sim.Hosts), sim.Hosts),
		"lookalike calls that a daemon holds":            troubled(ownSeed(600565, sim.Masquerade), sim.Masquerade),
		"held calls among doubtful frames":               troubled(ownSeed(600123, sim.Late|sim.After), sim.Late|sim.After),
		"a frame that entered before the capture":        troubled(ownSeed(600575, sim.Late|sim.After), sim.Late|sim.After),
		"a merged file without handshakes":               sim.Faithful(650215, sim.Mixed(650215)),
		"a merged file where the provider dials":         healthy(ownSeed(650458, sim.Merged), sim.Merged),
		"repeats that grow large for a dead peer":        troubled(ownSeed(650061, sim.Overlay), sim.Overlay),
		"a dead acceptor behind a proxy":                 troubled(600217, sim.Combined(600217)),
		"connects that cross a drop":                     sim.Faithful(ownSeed(601310, sim.Late), sim.Late),
		"a scope that is followed anew after a loss":     faulty(ownSeed(660490, sim.Lossy), sim.Lossy),
		"a misroute that takes a denial's cause":         faulty(ownSeed(660003, sim.Sidecar), sim.Sidecar),
		"two misroutes that swap their daemons":          faulty(ownSeed(701347, sim.Direct), sim.Direct),
		"a denial far along a burst's assignment":        sim.Faithful(ownSeed(701835, sim.Stepped), sim.Stepped),
		"a lost acknowledgement before a pause":          troubled(700556, sim.Mixed(700556)),
		"an upgrade whose answer is lost":                sim.Faithful(ownSeed(701321, sim.Lossy), sim.Lossy),
		"a gap on a socket that cannot be read":          healthy(ownSeed(701794, sim.Late), sim.Late),
		"an upgrade at the end of a host's part":         sim.Faithful(701176, sim.Mixed(701176)),
		"a socket with no packet of its acceptor":        sim.Faithful(ownSeed(701635, sim.Lossy), sim.Lossy),
		"refusals long after a stop on another clock":    sim.Faithful(ownSeed(700589, sim.Merged), sim.Merged),
		"idle sockets that are dropped by chance":        sim.Faithful(ownSeed(700545, sim.Sidecar), sim.Sidecar),
		"three resets by chance":                         sim.Faithful(ownSeed(702377, sim.Late|sim.After), sim.Late|sim.After),
		"calls that cross their tunnel's finish":         sim.Faithful(ownSeed(701619, sim.Masquerade), sim.Masquerade),
		"a close whose first FIN is lost":                healthy(ownSeed(701592, sim.Stray), sim.Stray),
		"two hosts that cut a socket at one place":       faulty(700059, sim.Combined(700059)),
		"a large segment that is briefly lost":           faulty(ownSeed(701469, sim.Hosts), sim.Hosts),
		"a call after a hang-up and early drops":         troubled(ownSeed(700442, sim.Drops), sim.Drops),
		"flapping that drops hide":                       troubled(ownSeed(702358, sim.Drops), sim.Drops),
		"a connect behind a full socket":                 troubled(ownSeed(701397, sim.Late|sim.After), sim.Late|sim.After),
		"two slips on one accept scope":                  sim.Faithful(ownSeed(801281, sim.Drops), sim.Drops),
		"a leak that looks like a misroute":              faulty(ownSeed(801548, sim.Lossy), sim.Lossy),
		"a close that only the other leg shows":          healthy(802174, sim.Mixed(802174)),
		"frames that cross a lost close":                 healthy(ownSeed(802202, sim.Hosts), sim.Hosts),
		"a return in a loss that shows at the end":       sim.Faithful(ownSeed(800017, sim.Lossy), sim.Lossy),
		"a return and a second stop that are lost":       healthy(ownSeed(801284, sim.Stray), sim.Stray),
		"cut calls beside a brief silence":               sim.Faithful(ownSeed(801944, sim.Masquerade), sim.Masquerade),
		"abandoned and cut calls on two clocks":          faulty(ownSeed(801290, sim.Merged), sim.Merged),
		"denials on callers' unrelated clocks":           sim.Faithful(ownSeed(801464, sim.Hosts|sim.NoProvider), sim.Hosts|sim.NoProvider),
		"a hang-up that answers a late finish":           faulty(ownSeed(802175, sim.Late|sim.After), sim.Late|sim.After),
		"a stop that is lost":                            healthy(ownSeed(800604, sim.Proxy), sim.Proxy),
		"a short step before an announcement":            troubled(ownSeed(801069, sim.Stepped), sim.Stepped),
		"a stuck call beside withheld finishes":          troubled(ownSeed(801896, sim.Mutual), sim.Mutual),
		"a dead acceptor behind a late proxy":            troubled(801871, sim.Combined(801871)),
		"a stop that is lost at the very end":            healthy(ownSeed(901082, sim.Proxy), sim.Proxy),
		"a merged file with slow acknowledgements":       sim.Faithful(901197, sim.Mixed(901197)),
		"a leak that makes a byte 0 seem early":          faulty(ownSeed(901032, sim.Overlay), sim.Overlay),
		"a leak that shifts its whole burst":             faulty(ownSeed(901856, sim.SplitVNI), sim.SplitVNI),
		"a repeat that leaves a rival a decline":         faulty(ownSeed(901922, sim.Hosts|sim.NoProvider), sim.Hosts|sim.NoProvider),
		"an acceptor's part that ends before a reply":    healthy(ownSeed(901784, sim.Merged), sim.Merged),
		"an offset from a twin whose frames are lost":    healthy(ownSeed(900120, sim.Hosts|sim.NoProvider), sim.Hosts|sim.NoProvider),
		"a socket that returns to an earlier clock":      healthy(ownSeed(901880, sim.Hosts), sim.Hosts),
		"a lost finish between two hosts' stamps":        healthy(ownSeed(901754, sim.Hosts), sim.Hosts),
		"parts of a merged file behind NAT":              faulty(901816, sim.Mixed(901816)),
		"a misroute beside a hang-up":                    faulty(ownSeed(900383, sim.Stray), sim.Stray),
		"unanswered older tunnels behind NAT":            troubled(900111, sim.Combined(900111)),
		"one provider on both sides of NAT":              troubled(900291, sim.Combined(900291)),
		"a stop as the first frame":                      sim.Faithful(1001519, sim.Mixed(1001519)),
		"a leak that leaves a twin the later taking":     faulty(ownSeed(2200850, sim.Masquerade), sim.Masquerade),
		"another host's file after a numbered series":    sim.Faithful(2002142, sim.Combined(2002142)),
		"a call after a finish at the very start":        sim.Faithful(ownSeed(2101001, sim.Late), sim.Late),
		"an announcement after such a finish":            sim.Faithful(ownSeed(1802164, sim.Late), sim.Late),
		"lost last replies on a clock that is ahead":     healthy(ownSeed(2100766, sim.Merged), sim.Merged),
		"one outer header on both sides of the provider": sim.Faithful(ownSeed(1800644, sim.Late|sim.After), sim.Late|sim.After),
		"a misrouted lookalike under loss":               faulty(ownSeed(1800611, sim.Lossy), sim.Lossy),
		"a finish beside a proven misroute":              faulty(1800583, sim.Combined(1800583)),
		"a finish beside a misroute on another clock":    faulty(ownSeed(1801651, sim.Hosts|sim.NoProvider), sim.Hosts|sim.NoProvider),
		"an announcement in a loss on a nearby clock":    healthy(1800334, sim.Combined(1800334)),
		"another daemon's twin under loss":               healthy(ownSeed(1702288, sim.Sidecar), sim.Sidecar),
		"a skip that a partly captured frame explains":   troubled(ownSeed(1401284, sim.Lossy), sim.Lossy),
		"a name that a misroute has taught":              faulty(ownSeed(1400915, sim.Lossy), sim.Lossy),
		"a hang-up on a clock that is barely ahead":      troubled(1400576, sim.Combined(1400576)),
		"a step amid a burst within one tick":            sim.Faithful(900213, sim.Combined(900213)),
		"a misroute whose announcement is lost":          faulty(ownSeed(1201163, sim.Lossy), sim.Lossy),
		"an altered frame that swaps two lookalikes":     faulty(ownSeed(1200777, sim.Sidecar), sim.Sidecar),
		"a short step between a connect and its answer":  faulty(ownSeed(1300751, sim.Stepped), sim.Stepped),
		"a held acknowledgement is no challenge":         healthy(ownSeed(1200578, sim.Overlay), sim.Overlay),
		"a loss that only the other leg shows":           healthy(ownSeed(1200106, sim.Proxy), sim.Proxy),
		"denials by a stop in the parts of a file":       healthy(ownSeed(1001866, sim.Merged), sim.Merged),
		"a second byte 0 after a lost request":           faulty(ownSeed(1101518, sim.Drops), sim.Drops),
		"lookalike calls to a dialled acceptor":          faulty(ownSeed(1100524, sim.Late), sim.Late),
		"a dialled acceptor whose answers are lost":      troubled(ownSeed(1100530, sim.Lossy), sim.Lossy),
		"a repeat of bytes with no known time":           sim.Faithful(ownSeed(1101051, sim.Late|sim.After), sim.Late|sim.After),
		"open connects beside early denials":             sim.Faithful(ownSeed(1101093, sim.Merged), sim.Merged),
		"a silent acceptor that the provider dialled":    troubled(ownSeed(1000443, sim.Late|sim.After), sim.Late|sim.After),
		"a twin of another daemon on its own clock":      faulty(ownSeed(1002194, sim.Hosts|sim.NoProvider), sim.Hosts|sim.NoProvider),
		"older lookalikes that swap their replies":       healthy(ownSeed(1000340, sim.Late|sim.After), sim.Late|sim.After),
		"a reply to a call that never seems to leave":    healthy(ownSeed(1001138, sim.Masquerade), sim.Masquerade),
	} {
		v, err := judgeFleet(config, filepath.Join(t.TempDir(), "fleet.pcap"))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		v.findings()
		if v.problems(); config.Fault == "" && config.Outage == "" {
			v.tunnels()
		}
		for _, c := range v.complaints {
			t.Errorf("%s: %s: %s", name, c.sort, c.text)
		}
	}
}

// Two lookalikes are left unpaired here, which the cases above would count against it.
func TestFleetOlderTwinInALaterFileIsNoViolation(t *testing.T) {
	v, err := judgeFleet(sim.Faithful(2000757, sim.Mixed(2000757)), filepath.Join(t.TempDir(), "fleet.pcap"))
	if err != nil {
		t.Fatal(err)
	}
	v.findings()
	for _, c := range v.complaints {
		t.Errorf("%s: %s", c.sort, c.text)
	}
}

func faulty(seed uint64, v sim.Vantage) sim.Config {
	return sim.Faulty(seed, v, sim.Faults[seed%uint64(len(sim.Faults))])
}

func healthy(seed uint64, v sim.Vantage) sim.Config {
	if seed%2 == 0 && !v.Has(sim.Drops) {
		v |= sim.Lossy
	}
	return sim.Faithful(seed, v)
}

func troubled(seed uint64, v sim.Vantage) sim.Config {
	return sim.Troubled(seed, v, sim.Problems[seed%uint64(len(sim.Problems))].Outage)
}

func failingFleet(seed uint64, v sim.Vantage) sim.Config {
	return sim.Failing(seed, v, sim.Failures[seed%uint64(len(sim.Failures))].Outage)
}

// ownSeed gives each point of capture fleets of its own, which start at another fault or outage.
func ownSeed(seed uint64, v sim.Vantage) uint64 { return seed + uint64(v)*1_000_003 }
