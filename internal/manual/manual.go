// Package manual makes the help, the man page and the shell completions from one description of the command line.
package manual

import (
	"embed"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/template"

	"github.com/spf13/pflag"
)

// zeroUnits shortens a duration to what one would type.
var zeroUnits = strings.NewReplacer("h0m0s", "h", "m0s", "m")

// Program describes a command line.
type Program struct {
	Name, Version string
	Purpose       string // completes a sentence that starts with the name
	Usage         []Entry
	Examples      []string
	Groups        []Group
	Daily         []Entry // the flags of the short help by name, each with a shorter meaning
	Statuses      []Entry
	Signals       []Entry
	Environment   []Entry
	Files         []Entry
	// Words gives the values to offer for a placeholder such as FORMAT. FILE, DIR and IFACE are known without it.
	Words map[string][]string
}

// Entry is a term and its meaning.
type Entry struct{ Term, Text string }

// Group is one section of flags.
type Group struct {
	Title string
	Set   *pflag.FlagSet
}

// Form is one of the things that can be made from a Program.
type Form string

// The forms.
const (
	Help      Form = "help"
	ShortHelp Form = "short"
	Man       Form = "man"
	Bash      Form = "bash"
	Zsh       Form = "zsh"
	Fish      Form = "fish"
)

// Flag is a flag as the templates see it.
type Flag struct {
	Name, Short string
	Placeholder string // empty for a switch
	Usage       string
	Default     string // empty if it goes without saying
}

// Flags lists the group in the order of its definition.
func (g Group) Flags() (flags []Flag) {
	g.Set.VisitAll(func(defined *pflag.Flag) {
		flag := Flag{Name: defined.Name, Short: defined.Shorthand}
		flag.Placeholder, flag.Usage = pflag.UnquoteUsage(defined)
		if defined.NoOptDefVal != "" {
			flag.Placeholder = ""
		}
		if !slices.Contains([]string{"", "[]", "0", "0s", "false"}, defined.DefValue) {
			flag.Default = zeroUnits.Replace(defined.DefValue)
		}
		flags = append(flags, flag)
	})
	return flags
}

// Flags lists those of every group.
func (p *Program) Flags() (flags []Flag) {
	for _, group := range p.Groups {
		flags = append(flags, group.Flags()...)
	}
	return flags
}

// DailyFlags lists those of the short help.
func (p *Program) DailyFlags() ([]Flag, error) {
	all := p.Flags()
	var flags []Flag
	for _, entry := range p.Daily {
		i := slices.IndexFunc(all, func(f Flag) bool { return f.Name == entry.Term })
		if i < 0 {
			return nil, fmt.Errorf("the short help names --%s, which is no flag", entry.Term)
		}
		all[i].Usage = entry.Text
		flags = append(flags, all[i])
	}
	return flags, nil
}

// Spellings returns the flag as it can be typed.
func (f Flag) Spellings() []string {
	if f.Short == "" {
		return []string{"--" + f.Name}
	}
	return []string{"-" + f.Short, "--" + f.Name}
}

//go:embed *.tmpl
var templates embed.FS

// Write makes one form.
func (p *Program) Write(w io.Writer, form Form) error {
	name := string(form) + ".tmpl"
	return template.Must(template.New(name).Funcs(template.FuncMap{
		"join": strings.Join, "upper": strings.ToUpper,
		// What goes into a line of roff, into an _arguments description in single quotes, and into fish's single quotes.
		"roff": strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`).Replace,
		"zsh":  strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, "'", `'\''`).Replace,
		"fish": strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace,
	}).ParseFS(templates, name)).Execute(w, p)
}
