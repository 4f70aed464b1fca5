package html

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"dvsniff/internal/report"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
)

var screenshots = flag.String("screenshots", "", "save pictures of the page in this folder")

// tab shows one report in headless Chromium.
type tab struct {
	t   *testing.T
	url string
	ctx context.Context
}

// open fails the test if the page requests anything, or if the browser complains of it.
func open(t *testing.T, doc *report.Document) *tab {
	if testing.Short() {
		t.Skip("starts a browser")
	}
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
			if url := e.Request.URL; !strings.HasPrefix(url, "file://"+path) && !strings.HasPrefix(url, "data:") {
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
	b := &tab{t, "file://" + path, ctx}
	b.do(chromedp.EmulateViewport(1280, 900), chromedp.Navigate(b.url))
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
	if got := b.evaluate(expression); got != want {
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

// printed returns the text of each printed page.
func (b *tab) printed(name string) []string {
	b.t.Helper()
	if _, err := exec.LookPath("pdftotext"); err != nil {
		b.t.Skipf("needs pdftotext: %v", err)
	}
	pdf, err := chromedp.Call(b.ctx, cdppage.PrintToPDF, cdppage.PrintToPDFParams{})
	if err == nil && *screenshots != "" {
		err = os.WriteFile(filepath.Join(*screenshots, name+".pdf"), pdf.Data, 0o666)
	}
	if err != nil {
		b.t.Fatal(err)
	}
	convert := exec.CommandContext(b.ctx, "pdftotext", "-layout", "-", "-")
	convert.Stdin = bytes.NewReader(pdf.Data)
	text, err := convert.Output()
	if err != nil {
		b.t.Fatal(err)
	}
	return strings.Split(string(text), "\f")
}

func (b *tab) click(selector string) {
	b.t.Helper()
	b.do(chromedp.Click(chromedp.CSS(selector)))
}

func (b *tab) choose(control, value string) {
	b.t.Helper()
	b.evaluate(fmt.Sprintf(`(c => { c.value = %q; c.dispatchEvent(new Event("input")); })($("#%s"))`, value, control))
}

// eventually waits for what the browser does in its own time.
func (b *tab) eventually(expression, want string) {
	b.t.Helper()
	for range 300 {
		if b.evaluate(expression) == want {
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
	b.expect(expression, want)
}
