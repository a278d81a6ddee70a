//go:build chart

package manifests

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	v1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/openstack-ccm/openstack-ccm/test/cluster"
)

// ruleFile is one of Prometheus's, and also the spec of a PrometheusRule.
type ruleFile struct {
	Groups []ruleGroup `json:"groups"`
}

type ruleGroup struct {
	Name  string `json:"name"`
	Rules []rule `json:"rules"`
}

type rule struct {
	Alert       string            `json:"alert,omitempty"`
	Record      string            `json:"record,omitempty"`
	Expr        string            `json:"expr"`
	For         string            `json:"for,omitempty"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

type dashboard struct {
	Panels []struct {
		Type, Title string
		Targets     []struct{ Expr, LegendFormat string }
	}
	Templating struct {
		List []struct{ Type, Query string }
	}
}

func alertsOf(t *testing.T, values string) []rule {
	t.Helper()
	manifest, err := cluster.Render(login+values, "--set=prometheusRule.enabled=true", "--show-only=templates/alerts.yaml")
	require.NoError(t, err)
	var object struct{ Spec ruleFile }
	require.NoError(t, yaml.Unmarshal([]byte(manifest), &object))
	require.Len(t, object.Spec.Groups, 1)
	require.NotEmpty(t, object.Spec.Groups[0].Rules)
	return object.Spec.Groups[0].Rules
}

func shippedDashboard(t *testing.T) (shipped dashboard) {
	t.Helper()
	configMap := only[*v1.ConfigMap](t, render(t, login+"grafanaDashboard: {enabled: true}"))
	require.NoError(t, json.Unmarshal([]byte(configMap.Data["openstack-ccm.json"]), &shipped))
	require.NotEmpty(t, shipped.Panels)
	return shipped
}

// promtool runs in a directory that has the rules as rules.yaml, and the tests as tests.yaml.
func promtool(t *testing.T, rules []rule, tests string, args ...string) string {
	t.Helper()
	content, err := yaml.Marshal(ruleFile{Groups: []ruleGroup{{Name: "test", Rules: rules}}})
	require.NoError(t, err)
	cmd := cluster.Command("promtool", args...)
	cmd.Dir = t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(cmd.Dir, "rules.yaml"), content, 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(cmd.Dir, "tests.yaml"), []byte(tests), 0o600))
	output, err := cluster.Output(cmd, "")
	require.NoError(t, err, `if promtool is missing, use make, or add "$(hack/tools prometheus)" to PATH`)
	return output
}

func TestEachAlertFiresAndStaysQuietWhenItShould(t *testing.T) {
	t.Parallel()
	alerts := alertsOf(t, "prometheusRule: {runbookURL: page}")
	tests := read(t, "test/manifests/testdata/alerts.yaml")
	assert.Contains(t, promtool(t, alerts, tests, "test", "rules", "tests.yaml"), "SUCCESS")

	var file struct {
		Tests []struct {
			Checks []struct {
				AlertName string
				Expected  []json.RawMessage `json:"exp_alerts"`
			} `json:"alert_rule_test"`
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(tests), &file))
	var firing, quiet []string
	for _, test := range file.Tests {
		for _, check := range test.Checks {
			if len(check.Expected) > 0 {
				firing = append(firing, check.AlertName)
			} else {
				quiet = append(quiet, check.AlertName)
			}
		}
	}
	for _, alert := range alerts {
		assert.Contains(t, firing, alert.Alert, "no test has it fire")
		assert.Contains(t, quiet, alert.Alert, "no test has it stay quiet")
	}
}

func TestEachAlertLinksToItsPlaceInTheManual(t *testing.T) {
	t.Parallel()
	troubleshooting := strings.Split(read(t, "docs", "troubleshooting.md"), "\n")
	for _, alert := range alertsOf(t, "") {
		assert.Equal(t, "https://github.com/openstack-ccm/openstack-ccm/blob/main/docs/troubleshooting.md#"+strings.ToLower(alert.Alert), alert.Annotations["runbook_url"])
		assert.True(t, slices.Contains(troubleshooting, "### "+alert.Alert), "troubleshooting.md has no heading for %s", alert.Alert)
		assert.Regexp(t, `(?m)^\| \[`+alert.Alert+`\].* \| `+alert.Labels["severity"]+` \| `+strings.TrimSuffix(alert.For, "m")+` min \|`, read(t, "docs", "monitoring.md"))
	}
}

func TestPrometheusAcceptsEachQueryOfTheDashboard(t *testing.T) {
	t.Parallel()
	variables := strings.NewReplacer("$namespace", "kube-system", "$__rate_interval", "2m")
	var queries []rule
	for _, panel := range shippedDashboard(t).Panels {
		assert.Equal(t, panel.Type == "row", len(panel.Targets) == 0, panel.Title)
		for _, target := range panel.Targets {
			assert.Contains(t, target.Expr, `namespace="$namespace"`)
			queries = append(queries, rule{Record: "query", Expr: variables.Replace(target.Expr), Labels: map[string]string{"panel": panel.Title + target.LegendFormat}})
		}
	}
	assert.Contains(t, promtool(t, queries, "", "check", "rules", "rules.yaml"), "SUCCESS")
}

func TestTheDashboardGoesWhereGrafanaLooks(t *testing.T) {
	t.Parallel()
	assert.Empty(t, all[*v1.ConfigMap](render(t, login)))
	usual := only[*v1.ConfigMap](t, render(t, login+"grafanaDashboard: {enabled: true}"))
	assert.Equal(t, map[string]string{"grafana_dashboard": "1"}, usual.Labels)
	assert.Equal(t, "kube-system", usual.Namespace)
	assert.JSONEq(t, read(t, "manifests/chart/dashboards/openstack-ccm.json"), usual.Data["openstack-ccm.json"])

	own := only[*v1.ConfigMap](t, render(t, login+"grafanaDashboard: {enabled: true, namespace: grafana, labels: {a: b}, annotations: {folder: Cloud}}"))
	assert.Equal(t, "grafana", own.Namespace)
	assert.Equal(t, map[string]string{"a": "b"}, own.Labels)
	assert.Equal(t, map[string]string{"folder": "Cloud"}, own.Annotations)
}
