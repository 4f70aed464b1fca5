package outputs

import (
	"slices"

	"dvsniff/internal/report"
)

// WithoutPayloads returns a document for readers other than whoever asked to see payloads. It leaves doc as it is.
func WithoutPayloads(doc *report.Document) *report.Document {
	safe := *doc
	safe.Tool.Flags = slices.DeleteFunc(slices.Clone(doc.Tool.Flags), func(flag string) bool { return flag == "--show-payloads" })
	safe.Frames = slices.Clone(doc.Frames)
	for i, frame := range safe.Frames {
		if frame.Payload != nil {
			safe.Frames[i] = new(*frame)
			safe.Frames[i].Payload = nil
		}
	}
	return &safe
}
