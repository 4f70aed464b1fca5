package main

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"dvsniff/codec"
)

func TestEndpointsDoc(t *testing.T) {
	const path, marker = "../../docs/endpoints.md", "<!-- The tables below are generated from codec/endpoints.go. -->\n"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	prose, _, _ := strings.Cut(string(page), marker)
	golden(t, path, []byte(prose+marker+
		"\n## Provider, L23\n\n"+endpointTable(codec.ProviderProtocol, codec.L23)+
		"\n## Provider, L18\n\n"+endpointTable(codec.ProviderProtocol, codec.L18)+
		"\n## Daemon\n\nThe tags are those of L23. In L18, an endpoint of the same name has the same tag and row.\n\n"+
		endpointTable(codec.DaemonProtocol, codec.L23)))
}

// endpointTable has one line for the endpoints that share a row.
func endpointTable(protocol codec.Protocol, layout codec.Layout) string {
	var order []string
	sharing := map[string][]string{}
	for tag := range 256 {
		if row := codec.RowOf(protocol, layout, byte(tag)); row != nil {
			cells := shapeOf(row) + " | " + responsesOf(row)
			if sharing[cells] == nil {
				order = append(order, cells)
			}
			sharing[cells] = append(sharing[cells], fmt.Sprintf("%d `%s`", tag, row.Name))
		}
	}
	var table strings.Builder
	table.WriteString("| Tag and endpoint | Shape and notes | Responses |\n|---|---|---|\n")
	for _, cells := range order {
		fmt.Fprintf(&table, "| %s | %s |\n", strings.Join(sharing[cells], ", "), cells)
	}
	return table.String()
}

func shapeOf(row *codec.Row) string {
	notes := []string{row.Shape.String()}
	for _, note := range []struct {
		trait codec.Trait
		text  string
	}{
		{codec.AtOnce, "at once"}, {codec.Pinned, "pinned"}, {codec.MayBeEmpty, "may be empty"}, {codec.Untagged, "untagged"},
		{codec.NamesFirst | codec.NamesImage, "subject"},
	} {
		if row.Is(note.trait) {
			notes = append(notes, note.text)
		}
	}
	return strings.Join(notes, ", ")
}

func responsesOf(row *codec.Row) string {
	var text strings.Builder
	for i, form := range row.Forms {
		if i > 0 && row.Forms[i-1].Tag == form.Tag {
			text.WriteString(" or ")
		} else {
			fmt.Fprintf(&text, ", %d ", form.Tag)
		}
		mark := map[codec.Class]string{codec.Refusal: "_", codec.Error: "**"}[form.Reply.Class()]
		text.WriteString(mark + form.Reply.Name() + mark)
		if form.Body && form.Reply != codec.ErrorReply {
			text.WriteString("+")
		}
		if form.FirstOnly {
			text.WriteString(" (if first)")
		}
	}
	return strings.TrimPrefix(text.String(), ", ")
}
