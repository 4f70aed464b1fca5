package outputs

import (
	"slices"
	"strings"

	"dvsniff/internal/report"
)

// WithoutSecrets returns a document for readers other than whoever asked to see payloads or the bodies of
// errors. It leaves doc as it is.
func WithoutSecrets(doc *report.Document) *report.Document {
	safe := *doc
	safe.Tool.Flags = slices.DeleteFunc(slices.Clone(doc.Tool.Flags), func(flag string) bool {
		name, _, _ := strings.Cut(flag, "=")
		return name == "--show-payloads" || name == "--show-errors"
	})
	safe.Frames = slices.Clone(doc.Frames)
	for i, frame := range safe.Frames {
		if frame.Payload != nil {
			safe.Frames[i] = new(*frame)
			safe.Frames[i].Payload = nil
		}
	}
	safe.Connections = slices.Clone(doc.Connections)
	for i, c := range safe.Connections {
		bare := *c
		bare.Scopes = slices.Clone(c.Scopes)
		for j, scope := range bare.Scopes {
			bare.Scopes[j] = report.WithoutErrorBody(scope)
		}
		safe.Connections[i] = &bare
	}
	return &safe
}
