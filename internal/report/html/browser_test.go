package html

import (
	"bytes"
	"context"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"dvsniff/internal/report"
	"dvsniff/internal/report/reporttest"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "save pictures of the page in this folder")

// tab shows one report in headless Chromium.
type tab struct {
	t   *testing.T
	ctx context.Context
}

// open fails the test if the page requests anything, or if the browser complains of it.
func open(t *testing.T, doc *report.Document) *tab {
	browser, err := exec.LookPath("chromium")
	if err != nil {
		t.Skipf("needs chromium: %v", err)
	}
	var html bytes.Buffer
	path := filepath.Join(t.TempDir(), "report.html")
	if err := write(&html, doc); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, html.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(browser), chromedp.DisableGPU,
		chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND"), chromedp.WSURLReadTimeout(time.Minute))
	ctx, stopTimer := context.WithTimeout(context.Background(), 3*time.Minute)
	ctx, stopBrowser := chromedp.NewExecAllocator(ctx, options...)
	var mu sync.Mutex
	var complaints []string
	ctx, closeTab := chromedp.NewContext(ctx, chromedp.WithListener(func(event any) {
		mu.Lock()
		defer mu.Unlock()
		switch e := event.(type) {
		case *network.EventRequestWillBeSent:
			if url := e.Request.URL; url != "file://"+path && !strings.HasPrefix(url, "data:") {
				complaints = append(complaints, "a request for "+url)
			}
		case *log.EventEntryAdded:
			complaints = append(complaints, e.Entry.Text)
		case *runtime.EventExceptionThrown:
			complaints = append(complaints, e.ExceptionDetails.Text)
		}
	}))
	t.Cleanup(func() {
		closeTab()
		stopBrowser()
		stopTimer()
		mu.Lock()
		defer mu.Unlock()
		if len(complaints) > 0 {
			t.Errorf("the browser reports %q", complaints)
		}
	})
	b := &tab{t, ctx}
	b.do(chromedp.EmulateViewport(1100, 900), chromedp.Navigate("file://"+path))
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

// evaluate runs an expression in which $ gives the first match of a selector, and $$ all of them.
func (b *tab) evaluate(expression string) string {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")", chromedp.EvalWithCommandLineAPI))
	if err != nil {
		b.t.Fatal(err)
	}
	return value
}

func (b *tab) expect(expression, want string) {
	b.t.Helper()
	if got := b.evaluate(expression); !strings.HasPrefix(got, want) {
		b.t.Errorf("%s is %q, want %q", expression, got, want)
	}
}

func (b *tab) emulate(media, scheme string) {
	b.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Media: media, Features: features}); err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) picture(name string) {
	if *screenshots == "" {
		return
	}
	png, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
	if err == nil {
		err = os.WriteFile(filepath.Join(*screenshots, name+".png"), png, 0o666)
	}
	if err != nil {
		b.t.Fatal(err)
	}
}

func TestPageShowsMarkupAsText(t *testing.T) {
	b := open(t, reporttest.Document(report.DefaultMaxListed, reporttest.HostileRelay))
	b.expect(`$("h1").textContent`, "violations")
	b.expect(`$$("#findings article:first-of-type .names b").map(b => b.textContent)`, "connector,provider")
	b.expect(`$(".offending aside code").textContent`, "connected-twice")
	b.expect(`$$("#timeline line").map(line => line.className.baseVal)`, "open,refused")
	b.do(chromedp.Click(chromedp.CSS("#scopes tr.summary.marked")))
	b.expect(`$("#scopes .details").textContent.includes("agents::list")`, "true")
	b.expect(`$("#scopes tr.marked").cells[2].textContent`, reporttest.Hostile)
	b.expect(`$$("img").length`, "0")
}

func TestPageAdaptsToItsMedium(t *testing.T) {
	b := open(t, reporttest.Document(report.DefaultMaxListed, reporttest.HostileRelay))
	const textIsDark = `getComputedStyle(document.body).color.match(/\d+/)[0] < 128`
	for _, c := range []struct{ media, scheme, dark string }{{"screen", "light", "true"}, {"print", "dark", "true"}, {"screen", "dark", "false"}} {
		b.emulate(c.media, c.scheme)
		b.expect(textIsDark, c.dark)
		b.picture(c.media + "-" + c.scheme)
	}
	b.do(chromedp.EmulateViewport(375, 700))
	b.expect(`document.documentElement.scrollWidth <= innerWidth`, "true")
	b.picture("phone")
}

func TestPageWithTenThousandScopes(t *testing.T) {
	doc := reporttest.Document(report.DefaultMaxListed, reporttest.Refusals(10_000))
	doc.Frames = nil
	b := open(t, doc)
	const shown = `$("#range").textContent`
	b.expect(shown, "Showing 1 to 100 of 10000.")
	b.do(chromedp.SendKeys(chromedp.CSS("#search"), "farm-3"))
	b.expect(shown, "Showing 1 to 100 of 1429.")
	b.do(chromedp.Click(chromedp.CSS("#faulty")))
	b.expect(shown, "Showing 1 to 14 of 14.")
	byScope := chromedp.Click(chromedp.CSS("#scopes th:nth-child(2) button"))
	b.do(byScope, byScope)
	b.expect(`$$("#scopes tr.summary").map(row => row.cells[1].textContent)`, "9600,8900,")
	b.expect(`$$("#findings article").length`, "25")
	b.picture("long")
	b.do(chromedp.Click(chromedp.CSS("#findings .more")))
	b.expect(`$$("#findings article").length`, "50")
}
