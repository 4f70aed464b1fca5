package manual

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

// awkward has every character that one of the forms must escape.
const awkward = `.don't [a\b]: $(x)`

// write makes a form of a small program, in a folder that also holds a file to complete.
func write(t *testing.T, form Form, name string) (folder string) {
	t.Helper()
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.String("format", "text", "the `FORMAT`")
	set.StringP("output", "o", "", "a `FILE`")
	set.Int("port", 0, "port `N`")
	set.Bool("frames", false, awkward)
	p := Program{Name: "tool", Purpose: "is tested", Groups: []Group{{"All", set}}, Words: map[string][]string{"FORMAT": {"json", "text"}}}
	var text strings.Builder
	if err := p.Write(&text, form); err != nil {
		t.Fatal(err)
	}
	folder = t.TempDir()
	for file, content := range map[string]string{name: text.String(), "incident.pcap": ""} {
		if err := os.WriteFile(filepath.Join(folder, file), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

func run(t *testing.T, folder, program string, args ...string) string {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("needs %s: %v", program, err)
	}
	command := exec.CommandContext(t.Context(), program, args...)
	var stderr strings.Builder
	command.Dir, command.Stderr, command.Env = folder, &stderr, append(os.Environ(), "HOME="+t.TempDir())
	out, err := command.Output()
	if err != nil || stderr.Len() > 0 {
		t.Fatalf("%s: %v\n%s", program, err, &stderr)
	}
	return string(out)
}

// zshDriver presses Tab in an interactive zsh, and prints the last word of the line that results.
const zshDriver = `zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell 'fpath+=($PWD); autoload compinit; compinit -u -D; show() { print -r -- "<""<$BUFFER>"">" }; zle -N show; bindkey "^B" show; echo RE""ADY'
zpty -r shell out '*READY*'
zpty -w -n shell "$1"$'\t\002'
zpty -r shell out '*<<*>>*'
line=${${out##*<<}%%>>*}
[[ $line == $1 ]] || print -r -- ${${=line}[-1]%=}`

func TestShellsComplete(t *testing.T) {
	for form, command := range map[Form][]string{
		Bash: {"--norc", "-c", `. ./_tool; read -ra COMP_WORDS <<<"$1"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _tool; echo "${COMPREPLY[@]}"`, "bash"},
		Fish: {"--no-config", "-c", `source _tool; complete -C $argv[1] | string split -f 1 \t; true`},
		Zsh:  {"-f", "-c", zshDriver, "zsh"},
	} {
		t.Run(string(form), func(t *testing.T) {
			t.Parallel()
			folder := write(t, form, "_tool")
			for line, want := range map[string]string{
				"tool --fra": "--frames", "tool --format j": "json", "tool -o inci": "incident.pcap", "tool --frames inci": "incident.pcap", "tool --port inci": "",
			} {
				if got := strings.Fields(run(t, folder, string(form), append(command, line)...)); !slices.Equal(got, strings.Fields(want)) {
					t.Errorf("%q gives %q, want %q", line, got, want)
				}
			}
		})
	}
}

func TestManPageRendersWithoutWarnings(t *testing.T) {
	page := run(t, write(t, Man, "tool.1"), "groff", "-man", "-Tascii", "-ww", "-P-cbou", "tool.1")
	for _, want := range []string{"tool - is tested", "-o, --output FILE", "(default text)", awkward} {
		if !strings.Contains(page, want) {
			t.Errorf("no %q in:\n%s", want, page)
		}
	}
}
