package plan

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/openstack-ccm/openstack-ccm/internal/loadbalancer/model"
	"github.com/openstack-ccm/openstack-ccm/internal/report"
)

// planner is Use, or another function that returns a Plan, in the shape of Use.
type planner func(model.Request, model.Spec, model.Observed) Plan

func release(r model.Request, _ model.Spec, o model.Observed) Plan { return Release(r, o) }

// plan runs a planner, and fails the test if that changes any of its inputs.
func (f *fixture) plan(t *testing.T, run planner) Plan {
	t.Helper()
	r := deepCopy(f.request)
	s := deepCopy(f.spec)
	o := f.observe()
	p := run(r, s, o)
	require.Equal(t, f.request, r, "planning changed the Request")
	require.Equal(t, f.spec, s, "planning changed the Spec")
	require.Equal(t, f.observe(), o, "planning changed what was observed")
	return p
}

// planCase is one row of a table of Plans.
type planCase struct {
	name string
	// given changes the fixture that served returns.
	given func(*fixture)
	// want are the steps in order. A disruptive one starts with "! ".
	want    []string
	failure report.Reason
	notices []report.Reason
	// then, if it is set, looks at the cloud once the steps have been taken.
	then func(*testing.T, *fixture)
}

// testPlans checks each case's Plan, applies it, and checks that nothing is left to do.
func testPlans(t *testing.T, run planner, cases []planCase) {
	t.Helper()
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			f := served()
			tc.given(f)
			p := f.plan(t, run)
			assert.Equal(t, tc.want, describe(p.Steps()))
			assertHaveValues(t, p.Steps())
			assert.Equal(t, tc.failure, reasonOf(p.Failure), "the failure is: %v", p.Failure)
			assert.Equal(t, tc.notices, reasonsOf(p.Notices))

			f.apply(t, p.Steps())
			if tc.then != nil {
				tc.then(t, f)
			}
			if f.lb != nil {
				assert.Empty(t, describe(f.plan(t, run).Steps()), "the second plan")
			}
		})
	}
}

func describe(steps []Step) (lines []string) {
	for _, s := range steps {
		if s.IsDisruptive {
			lines = append(lines, "! "+s.What)
		} else {
			lines = append(lines, s.What)
		}
	}
	return lines
}

func reasonOf(err error) report.Reason {
	if err == nil {
		return ""
	}
	return report.Explain(err).Reason
}

func reasonsOf(problems []*report.Problem) (reasons []report.Reason) {
	for _, problem := range problems {
		reasons = append(reasons, problem.Reason)
	}
	return reasons
}

// onlyAction returns the Plan's one Action of a type.
func onlyAction[A Action](t *testing.T, p Plan) A {
	t.Helper()
	var found []A
	for _, s := range p.Steps() {
		if action, isWanted := s.Action.(A); isWanted {
			found = append(found, action)
		}
	}
	require.Len(t, found, 1, "in %q", describe(p.Steps()))
	return found[0]
}

// deepCopy returns a copy that shares no exported slice, map or pointer with the original.
func deepCopy[T any](value T) T {
	unshare(reflect.ValueOf(&value).Elem())
	return value
}

func unshare(v reflect.Value) {
	if !v.CanSet() || v.IsZero() {
		return
	}
	switch v.Kind() {
	case reflect.Pointer:
		target := reflect.New(v.Type().Elem())
		target.Elem().Set(v.Elem())
		unshare(target.Elem())
		v.Set(target)
	case reflect.Slice:
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := range v.Len() {
			unshare(v.Index(i))
		}
	case reflect.Map:
		entries := reflect.MakeMap(v.Type())
		for key, value := range v.Seq2() {
			entry := reflect.New(value.Type()).Elem()
			entry.Set(value)
			unshare(entry)
			entries.SetMapIndex(key, entry)
		}
		v.Set(entries)
	case reflect.Struct:
		for i := range v.NumField() {
			unshare(v.Field(i))
		}
	}
}

func TestAServedServiceNeedsNoSteps(t *testing.T) {
	for name, f := range map[string]*fixture{"owner": served(), "sharer": sharing()} {
		t.Run(name, func(t *testing.T) {
			want := Plan{FloatingIPID: "own-ip", Chains: []Chain{{NeedsAll: true, OpensAddress: true}}}
			assert.Equal(t, want, f.plan(t, Use))
		})
	}
}
