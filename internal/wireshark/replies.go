package wireshark

import (
	"fmt"
	"slices"
	"strings"

	"dvsniff/codec"
)

// replyTables has each distinct table of replies once, since many endpoints share one.
type replyTables []string

// of gives, by layout and request tag, the Lua index of each endpoint's table.
func (t *replyTables) of(protocol codec.Protocol) string {
	return byLayout(func(layout codec.Layout) string {
		var entries []string
		for tag := range 256 {
			if row := codec.RowOf(protocol, layout, byte(tag)); row != nil {
				text := replies(row)
				if !slices.Contains(*t, text) {
					*t = append(*t, text)
				}
				entries = append(entries, fmt.Sprintf("[%d] = %d", tag, slices.Index(*t, text)+1))
			}
		}
		return "{ " + strings.Join(entries, ", ") + " }"
	})
}

// replies gives four names for each response tag: bare and then with a body, each as a later and as the first response.
// It asks Row.Read, so the plugin has no rules of its own.
func replies(row *codec.Row) string {
	var entries []string
	for _, form := range row.Forms {
		var names []string
		for _, size := range []int64{1, 2} {
			for _, first := range []bool{false, true} {
				name := "false"
				if reply, listed := row.Read(form.Tag, size, first); listed {
					name = quoted(reply.Name())
				}
				names = append(names, name)
			}
		}
		entries = append(entries, fmt.Sprintf("[%d] = { %s }", form.Tag, strings.Join(names, ", ")))
	}
	return "{ " + strings.Join(slices.Compact(entries), ", ") + " }"
}
