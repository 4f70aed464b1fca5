package dissect_test

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
)

// failureSort is a way for a report to differ from the truth. Each has a ceiling.
type failureSort uint8

const (
	falseViolation failureSort = iota
	falseWarning
	falseProblem
	wrongPairing
	wrongEnder
	pairingNotMade
	countedTwice
	wrongOffset
	wrongResults
	notHealthy
	faultNotFound // missed, only a warning, misnamed or repeated
	outageMissed
	twoRunsWarning // a fault that two runs of one job would show too
	failureSorts
)

func (s failureSort) String() string {
	return [failureSorts]string{
		"false violation", "false warning", "false problem", "wrong certain pairing", "wrong ended_by",
		"evident pairing not made", "counted twice", "wrong offset", "wrong count of results", "not called healthy",
		"fault not found once", "outage missed",
		"warned of as two runs",
	}[s]
}

// countsEach tells whether the sort counts faults or outages. The others count cases.
func (s failureSort) countsEach() bool { return s >= faultNotFound }

// fleetCounts shows that a property had something to hold on to.
type fleetCounts struct{ cases, connects, certain, provable int }

// fleetTally sums up one property over all points of capture.
type fleetTally struct {
	fleetCounts
	property string
	failed   [failureSorts]int
	groups   [failureSorts]map[string]*failureGroup // by complaint.detail
}

// failureGroup is the cases that failed alike, and the smallest of them.
type failureGroup struct {
	seeds   map[string][]uint64 // by point of capture
	packets int
	example string
}

// fleetTallies has the properties that have run.
var fleetTallies []*fleetTally

func TestMain(m *testing.M) {
	m.Run()
	if len(fleetTallies) > 0 {
		printFleetTable(os.Stdout, fleetTallies)
	}
}

func newFleetTally(property string) *fleetTally {
	y := &fleetTally{property: property}
	for sort := range y.groups {
		y.groups[sort] = map[string]*failureGroup{}
	}
	return y
}

func (y *fleetTally) add(v *trial, point string, seed uint64, replay string) {
	y.cases += v.counts.cases
	y.connects += v.counts.connects
	y.certain += v.counts.certain
	y.provable += v.counts.provable
	var counted [failureSorts]bool
	for _, c := range v.complaints {
		if !counted[c.sort] || c.sort.countsEach() {
			y.failed[c.sort]++
		}
		counted[c.sort] = true
		g := y.groups[c.sort][c.detail]
		if g == nil {
			g = &failureGroup{seeds: map[string][]uint64{}}
			y.groups[c.sort][c.detail] = g
		}
		if slices.Contains(g.seeds[point], seed) {
			continue
		}
		g.seeds[point] = append(g.seeds[point], seed)
		// The text breaks ties, so that the example does not depend on which core finished first.
		example := fmt.Sprintf("%s\n(%s, %d packets) %s", c.text, v.config.Vantage, v.packets, replay)
		if g.example == "" || cmp.Or(cmp.Compare(v.packets, g.packets), cmp.Compare(example, g.example)) < 0 {
			g.packets, g.example = v.packets, example
		}
	}
}

// chances is the number that a sort's ceiling is a share of.
func (y *fleetTally) chances(sort failureSort) int {
	if sort.countsEach() {
		return y.provable
	}
	return y.cases
}

func (y *fleetTally) exceeds(sort failureSort, ceiling float64) bool {
	return float64(y.failed[sort]) > ceiling*float64(y.chances(sort))
}

// judge fails the test for each sort that is above its ceiling. Failures below it are listed only with -v.
func (y *fleetTally) judge(t *testing.T) {
	for sort := range failureSorts {
		text := fmt.Sprintf("%s: %d of %d, ceiling %.3g%%\n%s", sort, y.failed[sort], y.chances(sort), 100*ceilings[sort], y.list(sort))
		switch {
		case y.exceeds(sort, ceilings[sort]):
			t.Error(text)
		case y.failed[sort] > 0 && testing.Verbose():
			t.Log(text)
		}
	}
}

// list gives each group of a sort with its first seeds at each point of capture, and its smallest case.
func (y *fleetTally) list(sort failureSort) string {
	var text strings.Builder
	for _, detail := range slices.Sorted(maps.Keys(y.groups[sort])) {
		g := y.groups[sort][detail]
		fmt.Fprintf(&text, "- %s:", cmp.Or(detail, sort.String()))
		for _, point := range slices.Sorted(maps.Keys(g.seeds)) {
			seeds := slices.Sorted(slices.Values(g.seeds[point]))
			fmt.Fprintf(&text, " %d at %s %v", len(seeds), point, seeds[:min(len(seeds), 3)])
		}
		fmt.Fprintf(&text, "\n  %s\n", strings.ReplaceAll(g.example, "\n", "\n  "))
	}
	return text.String()
}

func printFleetTable(out io.Writer, tallies []*fleetTally) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	row := func(name, last string, cell func(*fleetTally) any) {
		fmt.Fprint(table, name)
		for _, y := range tallies {
			fmt.Fprint(table, "\t", cell(y))
		}
		fmt.Fprintln(table, "\t"+last)
	}
	row("", "ceiling", func(y *fleetTally) any { return y.property })
	row("cases", "", func(y *fleetTally) any { return y.cases })
	row("connects", "", func(y *fleetTally) any { return y.connects })
	row("certain pairings checked", "", func(y *fleetTally) any { return y.certain })
	for sort := range failureSorts {
		row(sort.String(), fmt.Sprintf("%.3g%%", 100*ceilings[sort]), func(y *fleetTally) any { return y.failed[sort] })
	}
	row("provable, and found", "", func(y *fleetTally) any {
		if y.provable == 0 {
			return "-"
		}
		found := y.provable - y.failed[faultNotFound] - y.failed[outageMissed]
		return fmt.Sprintf("%.2f%% of %d", 100*float64(found)/float64(y.provable), y.provable)
	})
	table.Flush()
}
