package report

import (
	"reflect"
	"testing"

	"dvsniff/dissect"
)

func TestEveryEventReachesEverySubscriber(t *testing.T) {
	var joined dissect.Events
	fields := reflect.TypeFor[dissect.Events]()
	calls := make([]int, fields.NumField())
	for range 2 {
		var more dissect.Events
		for i := range calls {
			if fields.Field(i).Type.Kind() != reflect.Func {
				continue
			}
			reflect.ValueOf(&more).Elem().Field(i).Set(reflect.MakeFunc(fields.Field(i).Type, func([]reflect.Value) []reflect.Value {
				calls[i]++
				return nil
			}))
		}
		extend(&joined, more)
	}
	for i := range calls {
		if field := fields.Field(i).Type; field.Kind() != reflect.Func || field.NumOut() > 0 {
			continue // It is a setting or a question, and no event.
		}
		var args []reflect.Value
		for in := range fields.Field(i).Type.Ins() {
			args = append(args, reflect.Zero(in))
		}
		if handler := reflect.ValueOf(joined).Field(i); !handler.IsNil() {
			handler.Call(args)
		}
		if calls[i] != 2 {
			t.Errorf("%s reached %d of two subscribers", fields.Field(i).Name, calls[i])
		}
	}
}

func TestASubscriberGetsRecordsInFull(t *testing.T) {
	for _, to := range []Selectivity{Everything, Selected} {
		r := NewRecorder(Options{Lists: true})
		if r.Events().ListsScope == nil {
			t.Error("without a subscriber, scopes that are only counted should not be described")
		}
		r.Subscribe(to, dissect.Events{Scope: func(*dissect.Scope) {}})
		if r.Events().ListsScope != nil {
			t.Errorf("with selectivity %d, scopes should be described in full", to)
		}
		if r.Events().Borrows {
			t.Errorf("with selectivity %d, a subscriber that keeps a scope would see it change", to)
		}
	}
}
