package html

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/report/reporttest"
	w "dvsniff/internal/testkit/wiretest"
)

const (
	shownRange  = `$("#range").textContent.match(/^[^.,]*/)[0]`
	shownScopes = `$$("#scopes tr.summary").map(row => row.cells[2].textContent)`
	targetID    = `$(".target")?.id`
	// deadLinks follows no link, but looks for each target where the script would.
	deadLinks = `$$("a[href]").map(a => a.getAttribute("href").slice(1).split("?")[0]).filter(id => !table.byID.has(id) && !find(id))`
	// clipped has what sticks out of the screen or of its own box, also where that could be scrolled to.
	clipped = `$$("body *:not(svg, svg *, option, select)").filter(e => e.getBoundingClientRect().right > innerWidth || e.scrollWidth > e.clientWidth + 1 && e.clientWidth)
		.map(e => e.tagName + " " + e.textContent.slice(0, 30))`
	// untitled has the values that a narrow screen shows without their column's title.
	untitled = `$$(".listing:has(th) td:not(:empty, .wide)").filter(td => !getComputedStyle(td, "::before").content.includes(td.closest("table").tHead.rows[0].cells[td.cellIndex].textContent)).length`
)

func document(maxListed int, script func(*w.Capture)) *report.Document {
	return reporttest.Record(report.NewRecorder(report.Options{MaxListed: maxListed, Lists: true}), script)
}

func written(t *testing.T, doc *report.Document) string {
	t.Helper()
	var page bytes.Buffer
	if err := write(&page, doc); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func TestPageShowsMarkupAsText(t *testing.T) {
	b := open(t, reporttest.Document(report.DefaultMaxListed, reporttest.HostileRelay))
	b.expect(`$("h1 .label").textContent`, "VIOLATIONS")
	b.click("#scopes tr.summary.bad")
	b.expect(`$("#scopes .details").textContent.includes("agents::list")`, "true")
	b.expect(`$("#scopes tr.bad").cells[4].textContent`, reporttest.Hostile)
	b.expect(`$$("img").length`, "0")
	b.expect(`$$("article:first-of-type .sockets a").map(a => a.textContent)`, "connection 1,connection 2")
	b.expect(`$$("article:first-of-type .arrow.second").map(a => a.textContent)`, "connection announced")
}

func TestPageLeadsFromEachPartToTheOthers(t *testing.T) {
	b := open(t, document(report.DefaultMaxListed, reporttest.Outage))
	b.expect(deadLinks, "")
	b.expect(`$$("article h3 code").map(c => c.textContent)`, "relay-mismatch (skipped),connect-untaken,daemon-down")
	b.expect(`$$("article:first-of-type .sockets a").map(a => a.textContent)`, "connection 3,connection 1")
	b.expect(`$("article .marked .arrow").className`, "arrow second leftward")
	b.expect(`$("#problem-1 .overdue .arrow").title`, "acceptor > provider")

	// A name picks one daemon, from the list or typed.
	b.do(chromedp.SendKeys(chromedp.CSS("#search"), reporttest.Worker1))
	b.expect(shownRange, "Showing 1 to 8 of 8")
	b.click("#clear")
	b.choose("daemon", reporttest.Worker10)
	b.expect(shownRange, "Showing 1 to 9 of 9")
	filtered := b.evaluate("location.hash")

	// From the violation to its scope, which the filter hides, on to the other socket, and back.
	b.click(`article .links a[href^="#scope-3-2-"]`)
	b.expect(`$("#scopes tr.summary").matches(".target.bad") && $("#range").textContent.includes("outside the filter")`, "true")
	connect, address := b.evaluate(targetID), b.evaluate("location.href")
	b.click(`#scopes .details a[href^="#scope-1-1-"]`)
	b.click(`#scopes .details a[href="#` + connect + `"]`)
	b.click(`#scopes .details a[href^="#lane-"]`)
	b.click(`.lane.target circle`)
	b.expect(targetID, "violation-relay-mismatch-skipped-server")
	b.evaluate("history.go(-5)")
	b.eventually("location.hash", filtered)
	b.expect(`$("#daemon").value + $$("#scopes .details").length`, reporttest.Worker10+"0")

	b.do(chromedp.Navigate("about:blank"), chromedp.Navigate(address))
	b.expect(targetID, connect)
	b.expect(`$("#daemon").value`, reporttest.Worker10)
	b.expect(`(r => r.top >= 0 && r.bottom <= innerHeight)($(".target").getBoundingClientRect())`, "true")

	b.click(`#problem-1 a[href^="#scopes?about"]`)
	b.expect(shownScopes, "3,5,7,9,11,13")
	b.do(chromedp.SendKeys(chromedp.CSS("#scopes tr.summary button"), " "))
	b.click(`#scopes .details a[href="#problem-1"]`)
	b.expect(targetID, "problem-1")

	b.click("#clear")
	for range 2 {
		b.click("#scopes th:nth-child(8) button")
		b.expect(`$$("#scopes tr.summary").map(row => row.cells[7].textContent ? "x" : "-").join("").includes("-x")`, "false")
	}
}

func TestPageControls(t *testing.T) {
	doc := document(report.DefaultMaxListed, reporttest.Outage)
	doc.Problems = append(doc.Problems, &dissect.Problem{ID: 9, Kind: dissect.PathLossy, Message: "on no scope"})
	b := open(t, doc)

	// Every choice finds something.
	for _, id := range strings.Split(b.evaluate(`$$("#about option").map(o => o.value)`), ",") {
		b.choose("about", id)
		b.expect(shownScopes+".length > 0", "true")
	}
	b.choose("about", "")

	b.choose("search", "no answer")
	b.expect(shownScopes, "3,5,7,9,11,13")
	b.choose("search", "agents::list")
	b.expect(shownRange, "No scope matches")
	b.choose("within", "details")
	b.expect(shownScopes+`.includes("2")`, "true")
	b.click("#clear")

	// The click selects the filter's text.
	b.click("code.filter")
	b.click("#scopes tr.summary button")
	b.click("#scopes tr.summary:last-child button")
	const opened = `$$("#scopes [aria-expanded=true]").length`
	b.expect(opened, "2")
	b.click("#scopes th:nth-child(3) button")
	b.expect(opened, "2")

	for _, id := range strings.Split(b.evaluate(`$$("nav a").map(a => a.hash)`), ",") {
		b.click(`nav a[href="` + id + `"]`)
		b.expect(`"#" + document.activeElement.id`, id)
	}

	b.click(`#results a[href$="worker-10"]`)
	b.expect(shownRange, "Showing 1 to 9 of 9")
}

// crowd has more tunnels to one daemon than its accept scope lists, each from a socket of its own and with a few calls.
func crowd(c *w.Capture) {
	acceptor := c.Open(w.Acceptor).Accept("farm")
	for i := range uint32(250) {
		r := w.OpenRelay(c.Open(fmt.Sprint("192.0.2.10:", 40000+i)), acceptor, i+1, "farm")
		for call := range uint32(3) {
			r.Up(w.Request(call+1, fmt.Sprint("\x05", i)))
			r.Down(w.Response(call+1, fmt.Sprint("\x00", i)), w.Finish(call+1))
		}
		r.Close()
		c.Wait(time.Second)
	}
}

func TestALinkShowsItsTargetAndLittleElse(t *testing.T) {
	b := open(t, document(report.DefaultMaxListed, crowd))
	for _, connection := range []string{"2", "251"} {
		b.evaluate(`go(readAddress("#scopes?connection=` + connection + `"))`)
		b.click("#scopes tr.summary")
		connect := b.evaluate(targetID)
		b.click(`#scopes .details a[href^="#scope-1-1-"]`)
		b.expect(`$(".tunnel.target a").hash`, "#"+connect)
		b.expect(`$$(".tunnel").length <= 50 && $$(".tunnel table").length <= 1`, "true")
	}
	b.expect(`$$(".tunnel.target tr").filter(tr => tr.textContent.includes("agents::list")).length`, "3")

	b.evaluate(`go(readAddress("#connection-251"))`)
	b.expect(targetID, "connection-251")
	b.expect(`$$("#connections tbody tr").length`, "51")
	b.click("#connections .controls button")
	b.expect(`$("#connections .controls span").textContent`, "Rows 101 to 200 of 251")
}

// twoBadHours has the same daemon decline thirty connects twice, with an hour of successes between.
func twoBadHours(c *w.Capture) {
	acceptor, connector := c.Open(w.Acceptor).Accept("farm"), c.Open(w.Connector)
	for scope := uint32(1); scope <= 120; scope++ {
		if scope > 30 && scope <= 90 {
			w.OpenRelay(connector, acceptor, scope, "farm").Close()
			c.Wait(time.Minute)
			continue
		}
		connector.Connect(scope, "farm")
		connector.Refuse(scope, codec.KindDenied)
		c.Wait(time.Second)
	}
}

func TestPageOpensWithItsHistory(t *testing.T) {
	doc := document(report.DefaultMaxListed, twoBadHours)
	doc.Summary.Comparison = &report.Comparison{Change: "Nothing changed."}
	b := open(t, doc)
	b.expect(`$$("main > section").slice(0, 2).map(s => s.id)`, "episodes,comparison")
	b.expect(`$("#comparison p").textContent`, "Nothing changed.")
	b.expect(`$$("#lane-problem-1 rect").length`, "2")
	b.click("#episodes tr:last-child a")
	b.expect(targetID, "problem-1")
	b.click(`#problem-1 a[href^="#scopes?about"]`)
	b.expect(shownRange, "Showing 1 to 60 of 60")
	b.expect(`$$("#scopes tr.caution").length`, "60")
}

func TestPageDrawsHangsAndViolationsWhereTheyAre(t *testing.T) {
	a := newAtlas(document(report.DefaultMaxListed, reporttest.Outage))
	groups := a.timeline().Groups
	var classes []string
	for _, l := range groups[len(groups)-1].Lanes[:3] {
		classes = append(classes, l.Bars[0].Class)
	}
	if got := strings.Join(classes, " "); got != "closed hung closed" {
		t.Errorf("the first connects are drawn as %s", got)
	}
	var mark, width float64
	first := groups[len(groups)-1].Lanes[0]
	if _, err := fmt.Sscanf(first.Marks[0].X+first.Bars[0].Width, "%f%%%f%%", &mark, &width); err != nil || mark > 1 || width < 10 {
		t.Errorf("the violation is at %v%% of a bar of %v%%: %v", mark, width, err)
	}
}

func TestPageAdaptsToItsMedium(t *testing.T) {
	doc := reporttest.Document(report.DefaultMaxListed, reporttest.Outage)
	doc.Findings = append(doc.Findings, &dissect.Finding{
		Rule: dissect.LimitReached, Severity: dissect.Note, Input: strings.Repeat("/a_long_folder", 8), Message: strings.Repeat("a long sentence ", 12),
	})
	b := open(t, doc)
	b.click("#scopes tr.summary.bad")
	const textIsDark = `getComputedStyle(document.body).color.match(/\d+/)[0] < 128`
	for _, c := range []struct{ media, scheme, dark string }{{"screen", "light", "true"}, {"print", "dark", "true"}, {"screen", "dark", "false"}} {
		b.emulate(c.media, c.scheme)
		b.expect(textIsDark, c.dark)
		b.expect(`$$("#scopes .summary td").filter(td => td.scrollWidth > td.clientWidth).length`, "0")
		b.picture(c.media + "-" + c.scheme)
	}
	b.do(chromedp.EmulateViewport(390, 700))
	b.expect(`document.documentElement.scrollWidth <= innerWidth`, "true")
	b.expect(clipped, "")
	b.expect(untitled, "0")
	b.picture("phone")
	b.click(`#scopes .details a[href^="#scope-1-1-"]`)
	b.expect(clipped, "")
}

// storm has 10,000 refused connects in 100 s. Every second one gets a frame after its finish.
func storm(c *w.Capture) {
	s := c.Open(w.Connector)
	for scope := uint32(1); scope <= 10_000; scope++ {
		s.Connect(scope, fmt.Sprint("farm-", scope%7))
		s.Refuse(scope, codec.KindMissing)
		if scope%2 == 0 {
			s.FromServer(w.Finish(scope))
		}
		c.Wait(9 * time.Millisecond)
	}
}

func TestPageWithTenThousandScopes(t *testing.T) {
	doc := document(report.DefaultMaxListed, storm)
	if size := len(written(t, doc)); size > 4<<20 {
		t.Errorf("the page has %d bytes", size)
	}
	b := open(t, doc)
	b.expect(shownRange, "Showing 1 to 100 of 10000")
	b.expect(`$$("article[id^=violation]").map(a => a.querySelector("p").textContent.slice(0, 11))`, "5,000 times")
	b.expect(deadLinks, "")
	b.picture("long")

	b.click("#lane-violation-frame-after-finish-server a:last-child circle")
	b.expect(`$(".target").cells[2].textContent > 9500 && !$("#previous").disabled`, "true")

	b.choose("daemon", "farm-3")
	b.expect(shownRange, "Showing 1 to 100 of 1429")
	b.choose("about", "violation-frame-after-finish-server")
	b.expect(shownRange, "Showing 1 to 100 of 714")
	b.click("#scopes th:nth-child(3) button")
	b.click("#scopes th:nth-child(3) button")
	b.expect(shownScopes+".slice(0, 2)", "9992,9978")

	b.evaluate(`addEventListener("beforeprint", () => { window.printed = document.querySelectorAll("tr.summary").length + " " + range.textContent; })`)
	var pages int
	for _, page := range b.printed("long") {
		if rows := regexp.MustCompile(`(?m)^.*▸.*$`).FindAllString(page, -1); len(rows) > 0 {
			pages++
			if !regexp.MustCompile(`TIME +CONN +SCOPE ↓ +CALLER +DAEMON`).MatchString(page) {
				t.Errorf("page %d of the scopes has no titles", pages)
			}
			if i := slices.IndexFunc(rows, func(row string) bool {
				return !strings.Contains(row, "farm-3") || !strings.Contains(row, "198.51.100.7")
			}); i >= 0 {
				t.Errorf("a name is broken in %q", rows[i])
			}
		}
	}
	if pages < 2 {
		t.Errorf("the scopes take %d pages", pages)
	}
	b.expect(`/^714 .*for farm-3/.test(printed)`, "true")
	b.eventually(shownRange, "Showing 1 to 100 of 714")
}

func TestTheTimelineGoesOnPastTheCap(t *testing.T) {
	for _, group := range newAtlas(document(20, storm)).timeline().Groups {
		if group.Title == "Each connect" {
			t.Error("the listed connects are drawn as if they were all")
		}
		for _, l := range group.Lanes {
			var left, width float64
			last := l.Bars[len(l.Bars)-1]
			if _, err := fmt.Sscanf(last.X+last.Width, "%f%%%f%%", &left, &width); err != nil || left+width < 99 {
				t.Errorf("%s ends at %v%%: %v", l.Label.Text, left+width, err)
			}
		}
	}
}

func TestADiagramMarksACloseAndNamesEachFileOnce(t *testing.T) {
	doc := document(10, func(c *w.Capture) {
		s := c.Open(w.Connector)
		s.Connect(1, "farm")
		s.FromServer(w.Response(1, "\x01"+`{"kind":"denied"}`))
		s.Close(w.Dialer)
	})
	doc.Inputs = append(doc.Inputs, dissect.Input{Name: "other.pcap"})
	doc.Findings[0].Context[0].Input = "other.pcap"
	d := newAtlas(doc).articles()[0].Diagram
	if last := d.Arrows[len(d.Arrows)-1]; last.Remark == "" || last.Packet != fmt.Sprint(doc.Findings[0].Packet, " B") || len(d.Inputs) != 2 {
		t.Errorf("the last arrow is %+v, and the inputs are %q", last, d.Inputs)
	}
}

func TestScopesOfSeveralDaysHaveDates(t *testing.T) {
	table := newAtlas(document(10, func(c *w.Capture) {
		c.Open(w.Connector).Connect(1, "farm")
		c.Wait(48 * time.Hour)
		c.Open(w.Acceptor).Accept("farm")
	})).scopeTable()
	var days []string
	for _, row := range table.Rows {
		day, _, _ := strings.Cut(table.Texts[row.Cells[0]], " ")
		days = append(days, day)
	}
	if slices.Sort(days); !slices.Equal(slices.Compact(days), []string{"2026-03-14", "2026-03-16"}) {
		t.Errorf("the rows begin with %q", days)
	}
}

func TestTheHeaderWarns(t *testing.T) {
	doc := reporttest.Document(10, reporttest.HostileRelay)
	if strings.Contains(written(t, doc), "--show-payloads") {
		t.Error("it warns of payloads that it does not have")
	}
	doc.Frames[0].Payload = &dissect.Payload{Hex: "00"}
	if !strings.Contains(written(t, doc), "--show-payloads") {
		t.Error("it does not warn of payloads")
	}
	unread := document(10, func(c *w.Capture) { c.Dial(w.Connector, "192.0.2.1:14979").Write(w.Dialer, []byte("noise")) })
	if zeros := regexp.MustCompile(`<li class="(\w*)"><b>0</b>`).FindAllStringSubmatch(written(t, unread), -1); len(zeros) != 1 || zeros[0][1] != "caution" {
		t.Errorf("with nothing read, the zeros are %q", zeros)
	}
}

func TestThePageCountsTheProblemsThatItLeavesOut(t *testing.T) {
	doc := document(10, reporttest.HostileRelay)
	if strings.Contains(written(t, doc), "more problem") {
		t.Error("it speaks of problems that there are not")
	}
	doc.Problems, doc.ProblemsOmitted = nil, 5
	for id := range maxProblems + 2 {
		doc.Problems = append(doc.Problems, &dissect.Problem{ID: id + 1, Kind: dissect.IdleCut, Message: "cut"})
	}
	if !strings.Contains(written(t, doc), "7 more problems not listed") {
		t.Error("it does not say that it leaves out 7")
	}
}

func TestThePageTellsAProblemAsItWasInTheWindow(t *testing.T) {
	doc := document(10, reporttest.HostileRelay)
	inWindow := &dissect.Problem{ID: 1, Kind: dissect.IdleCut, Message: "2 sockets were cut", Chain: []string{"3 calls were lost"}}
	doc.Problems = []*dissect.Problem{{ID: 1, Kind: dissect.IdleCut, Message: "9 sockets were cut", InWindow: inWindow}}
	page := written(t, doc)
	for _, want := range []string{"2 sockets were cut.", "As a result, 3 calls were lost."} {
		if !strings.Contains(page, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}
