package markdown

import (
	"regexp"
	"strings"

	"dvsniff/internal/report"
)

var (
	// active matches what Markdown, or a site that shows it, would act on: markup, links, mentions, formulas and emoji.
	active = regexp.MustCompile("[\\\\`*_\\[\\]<&|~#@$]|://|(?i:www\\.|mailto:|xmpp:)|:[a-z+-][a-z0-9+-]*:")
	// opensBlock matches a first word that would start a list or a quote, or underline a heading.
	opensBlock = regexp.MustCompile(`^(\d+[.)]|[-+=]+|>.*)$`)
	backticks  = regexp.MustCompile("`+")
)

// escape keeps text as text. It puts each word that could do something into a code span, since sites find addresses and
// mentions even behind backslashes.
func escape(text string) string {
	words := strings.Fields(report.Printable(text))
	for i, word := range words {
		if active.MatchString(word) || i == 0 && opensBlock.MatchString(word) {
			words[i] = code(word)
		}
	}
	return strings.Join(words, " ")
}

// escapeCell is escape for a table, where a bar ends the cell even inside a code span.
func escapeCell(text string) string {
	if text == "-" {
		return text
	}
	return escape(strings.ReplaceAll(text, "|", `\u007c`))
}

// code takes printable text.
func code(text string) string {
	marks := fence(text, 1)
	if len(marks) > 1 {
		text = " " + text + " "
	}
	return marks + text + marks
}

// fence returns a run of backticks that is longer than any in the text.
func fence(text string, least int) string {
	for _, run := range backticks.FindAllString(text, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

var plainArgument = regexp.MustCompile(`^[\w./:=,+@%-]+$`)

// shellWord quotes an argument for a POSIX shell.
func shellWord(argument string) string {
	if plainArgument.MatchString(argument) {
		return argument
	}
	return "'" + strings.ReplaceAll(argument, "'", `'\''`) + "'"
}
