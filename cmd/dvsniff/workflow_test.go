package main

import (
	"os"
	"strings"
	"testing"
)

// pageBlock returns the block of docs/ci.md that starts so, from its language on.
func pageBlock(t *testing.T, start string) string {
	t.Helper()
	page, err := os.ReadFile("../../docs/ci.md")
	at := strings.Index(string(page), "```"+start)
	if at < 0 {
		t.Fatalf("the page has no such block: %v", err)
	}
	_, block, _ := strings.Cut(string(page[at:]), "\n")
	block, _, _ = strings.Cut(block, "```")
	return block
}

// .ci/run gives the workflow to actionlint.
func TestWorkflowOfTheManualGatesACommand(t *testing.T) {
	workflow := pageBlock(t, "yaml")
	_, line, _ := strings.Cut(workflow, " dvsniff -i")
	line, _, _ = strings.Cut(line, "\n")
	if c, err := parseFlags(strings.Fields("-i" + line)); err != nil || c.command == nil {
		t.Errorf("the workflow gates no command: %v", err)
	}
}
