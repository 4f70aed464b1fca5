package main

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"github.com/invopop/jsonschema"

	"dvsniff/dissect"
	"dvsniff/internal/report"
)

func enum[T ~string](values ...T) (reflect.Type, jsonschema.Schema) {
	schema := jsonschema.Schema{Type: "string"}
	for _, v := range values {
		schema.Enum = append(schema.Enum, v)
	}
	return reflect.TypeFor[T](), schema
}

// generateSchema derives the schema from the report's types. Unknown members are allowed, since releases add some.
func generateSchema(t *testing.T) []byte {
	t.Helper()
	special := map[reflect.Type]jsonschema.Schema{
		reflect.TypeFor[dissect.Time]():    {Type: "string", Format: "date-time"},
		reflect.TypeFor[json.RawMessage](): {Description: "Any JSON value."},
	}
	add := func(t reflect.Type, s jsonschema.Schema) { special[t] = s }
	var rules []dissect.RuleID
	for _, rule := range dissect.Rules() {
		rules = append(rules, rule.ID)
	}
	add(enum(rules...))
	var kinds []dissect.ProblemKind
	for _, rule := range dissect.ProblemRules() {
		kinds = append(kinds, rule.Kind)
	}
	add(enum(kinds...))
	add(enum(dissect.StateOngoing, dissect.StateOver, dissect.StateCeased, dissect.StateOutOfSight, dissect.StatePastWindow))
	add(enum(report.FailsMore, report.Slower, report.FailsLess, report.Faster))
	add(enum(dissect.Met, dissect.Broken, dissect.Suspect, dissect.Untried))
	add(enum(dissect.WorkResults()...))
	add(enum(dissect.Healthy, dissect.Degraded, dissect.HealthUnknown))
	add(enum(dissect.AcceptorUp, dissect.AcceptorDown, dissect.AcceptorUnseen))
	add(enum(dissect.Clean, dissect.Partial, dissect.Violations, dissect.Unchecked))
	add(enum(dissect.Violation, dissect.Warning, dissect.Note))
	add(enum(dissect.Closed, dissect.Refused, dissect.Unserved, dissect.Cut, dissect.Open, dissect.Unknown, dissect.Declined))
	add(enum(dissect.Server, dissect.Client, dissect.Connector, dissect.Acceptor, dissect.Provider, dissect.Dialer, dissect.Listener, dissect.FarSide, dissect.Nobody, dissect.ByProxy))
	add(enum(dissect.ByConnector, dissect.ByAcceptor, dissect.ByAcceptScope, dissect.ByFarSide, dissect.ByProvider, dissect.BySocketClose, dissect.BySocketReset))
	add(enum(dissect.Certain, "by-order", dissect.Ambiguous)) // Stored reports of earlier releases have the second.
	add(enum(dissect.Checked, dissect.Later, dissect.Sealed))

	reflector := jsonschema.Reflector{
		Anonymous: true, AllowAdditionalProperties: true, ExpandedStruct: true,
		Mapper: func(t reflect.Type) *jsonschema.Schema {
			if schema, ok := special[t]; ok {
				return &schema
			}
			return nil
		},
	}
	for _, folder := range []string{"../../dissect", "../../internal/report"} {
		if err := reflector.AddGoComments("dvsniff/cmd/dvsniff", folder); err != nil {
			t.Fatal(err)
		}
	}
	schema := reflector.Reflect(report.Document{})
	// Stored reports of earlier releases lack these.
	for _, name := range []string{"Summary", "Window", "Figures"} {
		definition := schema.Definitions[name]
		definition.Required = slices.DeleteFunc(definition.Required, func(member string) bool { return member == "results" || member == "work" || member == "episodes" })
	}
	schema.Title = "dvsniff report"
	text, err := json.MarshalIndent(schema, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	return append(text, '\n')
}

func TestSchemaMatchesTheTypes(t *testing.T) {
	golden(t, "../../internal/report/schema.json", generateSchema(t))
}
