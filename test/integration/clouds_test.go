package integration

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

const cloudLabel = "topology.openstack.org/cloud"

// statusesOf returns the status of each check with a name, by its object.
func (r report) statusesOf(name string) map[string]string {
	statuses := map[string]string{}
	for _, check := range r.Checks {
		if check.Name == name {
			statuses[check.Object] = check.Status
		}
	}
	return statuses
}

func TestSeveralCloudsAreServedAndExamined(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	clouds := map[string]*simcloud.Cloud{"default": w.cloud, "east": w.cloud.AddRegion("east"), "edge": w.cloud.AddRegion("edge")}
	w.cloud.AddRegion("volumes")
	lines := "regions=east\n" + simcloud.NamedConf(w.cloudURL, "edge") + simcloud.NamedConf(w.cloudURL, "volumes")
	given := []string{"--cloud-config", w.configure(lines), "--cloud-name=edge"}
	for name, cloud := range clouds {
		w.Register(cloud.Boot(simcloud.Server{Name: "in-" + name}).Name, cluster.Ready)
	}
	assert.Regexp(t, `(?s)in-east.*`+cloudLabel+`.*east.*in-edge.*`+cloudLabel+`.*edge`, w.operate(0, append([]string{"plan"}, given...)...))

	w.start(lines, "--cloud-name=edge")
	for name := range clouds {
		w.Node("in-"+name, cluster.IsInitialized, cluster.HasLabel(cloudLabel, name))
	}
	sound := w.report(0, append([]string{"doctor"}, given...)...)
	allWell := map[string]string{"default": "ok", "east": "ok", "edge": "ok"}
	assert.Equal(t, allWell, sound.statusesOf("login"))
	assert.Equal(t, allWell, sound.statusesOf("cloud"))
	assert.Regexp(t, `in-edge +\(cloud edge\)`, w.operate(0, "topology"))

	clouds["edge"].Inject(simcloud.Fault{Status: http.StatusUnauthorized})
	assert.Equal(t, map[string]string{"default": "ok", "east": "ok", "edge": "failed"}, w.report(2, append([]string{"doctor"}, given...)...).statusesOf("login"))
	assert.Equal(t, map[string]string{"edge": "failed"}, w.report(2, append([]string{"plan"}, given...)...).statusesOf("login"))
}

func TestACloudNameThatIsNotInTheFileIsRefused(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	config := w.configure(simcloud.NamedConf(w.cloudURL, "edge"))
	const want = `--cloud-name is "egde".*the file has \["edge"\]`
	assert.Regexp(t, want, w.operate(2, "doctor", "--cloud-config", config, "--cloud-name=egde"))
	assert.Regexp(t, want, w.operate(1, "plan", "--cloud-config", config, "--cloud-name=egde"))
	assert.Regexp(t, want, w.operate(1, "--cloud-provider=openstack", "--kubeconfig", w.Kubeconfig, "--secure-port=0", "--cloud-config", config, "--cloud-name=egde"))
}
