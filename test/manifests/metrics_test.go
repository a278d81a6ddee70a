//go:build chart

package manifests

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	// These two match the declarations of metrics. The last group of each is the list of labels.
	withOptions = regexp.MustCompile(`(?s)metrics\.New(\w+)\(&metrics\.\w+\{\s*Name: +"(\w+)".*?\n\s*\}(?:, \[\]string\{(.*?)\})?\)`)
	withDesc    = regexp.MustCompile(`(?s)metrics\.New(Desc)\("(\w+)",.*?\[\]string\{(.*?)\}`)

	// Every selector in our queries has braces, for the namespace.
	selector   = regexp.MustCompile(`(\w+)\{(.*?)\}`)
	matcher    = regexp.MustCompile(`(\w+)(?:=|!=|=~|!~)"`)
	grouping   = regexp.MustCompile(`(?:by|without) \((.*?)\)`)
	inTemplate = regexp.MustCompile(`\{\{ ?(?:\$labels\.)?(\w+) ?\}\}`)
	word       = regexp.MustCompile(`\w+`)
)

// servedMetrics returns the labels of each metric that the product declares, by the name that a query uses.
func servedMetrics(t *testing.T) map[string][]string {
	t.Helper()
	// This one is client-go's. A test in test/integration finds it in a real scrape.
	served := map[string][]string{"leader_election_master_status": {"name"}}
	require.NoError(t, fs.WalkDir(os.DirFS(path()), "internal", func(file string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(file, ".go") || strings.HasSuffix(file, "_test.go") {
			return err
		}
		source := read(t, file)
		for _, match := range append(withOptions.FindAllStringSubmatch(source, -1), withDesc.FindAllStringSubmatch(source, -1)...) {
			kind, name, labels := match[1], match[2], word.FindAllString(match[3], -1)
			if strings.HasPrefix(kind, "Histogram") {
				name += "_bucket"
				labels = append(labels, "le")
			}
			served[name] = labels
		}
		return nil
	}))
	return served
}

func TestTheAlertsAndTheDashboardUseMetricsAndLabelsThatExist(t *testing.T) {
	t.Parallel()
	served := servedMetrics(t)
	// text is shown beside the query's result, and can name its labels.
	check := func(query, text string) {
		selectors := selector.FindAllStringSubmatch(query, -1)
		require.Len(t, selectors, 1, query)
		labels, exists := served[selectors[0][1]]
		require.True(t, exists, "the controller has no metric %s", selectors[0][1])

		var used []string
		for _, matches := range [][][]string{matcher.FindAllStringSubmatch(query, -1), grouping.FindAllStringSubmatch(query, -1), inTemplate.FindAllStringSubmatch(text, -1)} {
			for _, match := range matches {
				used = append(used, word.FindAllString(match[1], -1)...)
			}
		}
		// Prometheus adds the namespace.
		assert.Subset(t, append([]string{"namespace"}, labels...), used, query)
	}

	for _, alert := range alertsOf(t, "") {
		check(alert.Expr, alert.Annotations["description"])
	}
	shipped := shippedDashboard(t)
	for _, panel := range shipped.Panels {
		for _, target := range panel.Targets {
			check(target.Expr, target.LegendFormat)
		}
	}
	for _, variable := range shipped.Templating.List {
		if variable.Type == "query" {
			assert.Contains(t, served, word.FindAllString(variable.Query, -1)[1])
		}
	}
}

func TestTheMonitoringPageNamesEveryMetric(t *testing.T) {
	t.Parallel()
	page := read(t, "docs", "monitoring.md")
	for name := range servedMetrics(t) {
		assert.Contains(t, page, "`"+strings.TrimSuffix(name, "_bucket")+"`", "monitoring.md lacks %s", name)
	}
}
