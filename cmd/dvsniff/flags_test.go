package main

import (
	"maps"
	"testing"

	"dvsniff/dissect"
	"dvsniff/internal/report"
	"dvsniff/internal/sensor/live"
)

func TestPresetsParse(t *testing.T) {
	c, err := parseFlags(nil)
	if err != nil {
		t.Fatal(err)
	}
	if c.ringBytes != live.DefaultRingBytes || c.dissect.MaxMessage != dissect.DefaultMaxMessage ||
		c.report.MaxListed != report.DefaultMaxListed || c.format.Name != "text" || c.failOn[0] != report.OnViolation || c.dissect.Stall != dissect.DefaultStall {
		t.Errorf("the defaults are %+v", c)
	}
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]int{"1": 1, "512k": 512 << 10, "64MiB": 64 << 20, "64 MB": 64 << 20, "1G": 1 << 30, "2G": 0, "M": 0, "1MM": 0, "-1K": 0} {
		if got, err := parseSize(text); got != want || (err == nil) != (want > 0) {
			t.Errorf("%q gives %d, %v; want %d", text, got, err, want)
		}
	}
}

func FuzzValues(f *testing.F) {
	for _, seed := range []string{"64MiB", "10.0.0.0/8", "[::1]", "14:13:20.5", "+1.5s", "2026-09-21 14:13:20", "1790000000.25"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if size, err := parseSize(text); err == nil && size <= 0 {
			t.Errorf("size %d", size)
		}
		if host, err := parseHost(text); err == nil && !host.IsValid() {
			t.Errorf("host %v", host)
		}
		if moment, err := report.ParseMoment(text); (moment == nil) == (err == nil) {
			t.Errorf("moment %v, error %v", moment, err)
		}
	})
}

func TestEveryCompletionIsAccepted(t *testing.T) {
	c, _ := parseFlags(nil)
	program := c.manual()
	unused := maps.Clone(program.Words)
	for _, flag := range program.Flags() {
		delete(unused, flag.Placeholder)
		for _, word := range program.Words[flag.Placeholder] {
			if _, err := parseFlags([]string{"--" + flag.Name, word}); err != nil {
				t.Error(err)
			}
		}
	}
	if len(unused) > 0 {
		t.Errorf("no flag takes %v", unused)
	}
}
