package main

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestEverySampleFitsOneScreenWithItsHeadlineAndDate(t *testing.T) {
	date := regexp.MustCompile(`\d{4}-\d\d-\d\d`)
	for _, s := range samples {
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			args := append([]string{s.name + ".pcap"}, s.flags...)
			text := string(output(t, args...))
			first, _, _ := strings.Cut(text, "\n")
			_, headline, _ := strings.Cut(first, "  ")
			if want := decode(t, output(t, append(args, "--format=json")...)).Summary.Headline; headline != want {
				t.Errorf("the first line is %q, and the headline %q", first, want)
			}
			rows := 0
			for line := range strings.Lines(text) {
				rows += 1 + (len(line)-2)/100
			}
			if rows > 50 || !date.MatchString(text) {
				t.Errorf("it takes %d rows, or has no date:\n%s", rows, text)
			}
		})
	}
}

// TestDocsShowTrueReports keeps each block that is only a command and its whole output up to date.
func TestDocsShowTrueReports(t *testing.T) {
	block := regexp.MustCompile("(?s)```console\n\\$ dvsniff ([^\n]*)\n.*?```")
	for _, path := range []string{"../../README.md", "../../docs/incident-review.md"} {
		page, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		if !block.Match(page) {
			t.Errorf("%s shows no report", path)
		}
		golden(t, path, block.ReplaceAllFunc(page, func(old []byte) []byte {
			args := string(block.FindSubmatch(old)[1])
			return []byte("```console\n$ dvsniff " + args + "\n" + string(output(t, strings.Fields(args)...)) + "```")
		}))
	}
}
