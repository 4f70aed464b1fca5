package view

import (
	"slices"

	"dvsniff/dissect"
	"dvsniff/internal/report"
)

// SecretsWarning returns what heads a report that may hold credentials, and "" for any other.
func SecretsWarning(doc *report.Document) string {
	switch {
	case slices.ContainsFunc(doc.Frames, func(f *dissect.Frame) bool { return f.Payload != nil }):
		return "This report was made with --show-payloads. It holds payloads, and so may hold credentials."
	case slices.ContainsFunc(doc.Connections, func(c *report.ListedConnection) bool { return slices.ContainsFunc(c.Scopes, report.HasErrorBody) }):
		return "This report was made with --show-errors. It holds the bodies of errors, and so may hold credentials."
	}
	return ""
}
