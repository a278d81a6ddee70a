package service

import (
	"testing"

	"github.com/stretchr/testify/assert"
	v1 "k8s.io/api/core/v1"
	servicehelper "k8s.io/cloud-provider/service/helpers"
)

func TestWhatIsDoneForAServiceOfEachClass(t *testing.T) {
	const (
		served     = "served"
		released   = "released"
		leftBehind = "left, with a Warning"
		ignored    = "ignored"
	)
	class := func(name string) change { return func(g *given) { g.service.Spec.LoadBalancerClass = &name } }
	finalizer := func(name string) change { return func(g *given) { g.service.Finalizers = []string{name} } }
	frameworks := finalizer(servicehelper.LoadBalancerCleanupFinalizer)
	retyped := func(g *given) { g.service.Spec.Type = v1.ServiceTypeClusterIP }
	recorded := func(g *given) { recordLocation(g.service, whereabouts{cloudName: "default"}) }

	settings := []classes{{}, {own: "ours"}, {own: "ours", leavesUnclassed: true}}
	for name, c := range map[string]struct {
		changes []change
		// want has an entry for each of settings.
		want []string
	}{
		"no class":                         {nil, []string{served, served, ignored}},
		"no class, and OCCM's":             {[]change{frameworks}, []string{served, served, ignored}},
		"no class, and once ours":          {[]change{frameworks, recorded}, []string{served, served, leftBehind}},
		"no class, and no longer of type":  {[]change{frameworks, retyped}, []string{released, released, ignored}},
		"our class":                        {[]change{class("ours")}, []string{ignored, served, served}},
		"our class, and served":            {[]change{class("ours"), finalizer(classFinalizer)}, []string{leftBehind, served, served}},
		"our class, and no longer of type": {[]change{finalizer(classFinalizer), retyped}, []string{released, released, released}},
		"it has lost our class":            {[]change{finalizer(classFinalizer)}, []string{served, served, released}},
		"another class":                    {[]change{class("theirs")}, []string{ignored, ignored, ignored}},
		"it has gained another class":      {[]change{class("theirs"), frameworks}, []string{released, released, ignored}},
	} {
		service := givenWith(c.changes...).service
		var got []string
		for _, setting := range settings {
			switch {
			case setting.wants(service):
				got = append(got, served)
			case setting.getsPass(service):
				got = append(got, released)
			case setting.checkNotLeftBehind(service) != nil:
				got = append(got, leftBehind)
			default:
				got = append(got, ignored)
			}
		}
		assert.Equal(t, c.want, got, name)
	}
}
