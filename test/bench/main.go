// The bench command measures the controller against a real API server and a
// simulated cloud. docs/performance.md gives the method.
package main

import (
	"context"
	"flag"
	"fmt"
	"math"
	"os"
	"os/signal"
	"regexp"
	"strings"
	"syscall"
	"text/tabwriter"
)

// figure is one measurement, with the most that it may be if it has a target.
type figure struct {
	value float64
	unit  string
	most  float64
}

// none is the most of what must not happen at all.
const none = math.SmallestNonzeroFloat64

func (f figure) isMissed() bool { return f.most > 0 && f.value > f.most }

func (f figure) String() string {
	text := strings.TrimSuffix(strings.TrimSuffix(fmt.Sprintf("%.2f", f.value), "0"), ".0") + f.unit
	switch {
	case f.isMissed():
		return fmt.Sprintf("%s (MISSED %g)", text, float32(f.most))
	case f.most > 0:
		return fmt.Sprintf("%s (max %g)", text, float32(f.most))
	}
	return text
}

type scenario struct {
	name string
	run  func(*run) ([]figure, error)
}

func main() {
	peer := flag.String("peer", "", "another controller binary to run on the same work")
	only := flag.String("only", "", "a pattern for the scenarios to run")
	isOnLab := flag.Bool("lab", false, "run the scenarios that need the lab, and no others")
	flag.Parse()
	chosen := scenarios
	if *isOnLab {
		chosen = labScenarios
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := benchmark(ctx, chosen, *only, *peer)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func benchmark(ctx context.Context, scenarios []scenario, only, peer string) error {
	pattern, err := regexp.Compile(only)
	if err != nil {
		return err
	}
	var report strings.Builder
	table := tabwriter.NewWriter(&report, 0, 0, 2, ' ', 0)
	missed := 0
	for _, s := range scenarios {
		if !pattern.MatchString(s.name) {
			continue
		}
		fmt.Fprintln(os.Stderr, "running:", s.name)
		figures, err := measure(ctx, s, "")
		if err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
		var cells []string
		for _, f := range figures {
			cells = append(cells, f.String())
			if f.isMissed() {
				missed++
			}
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\n", s.name, strings.Join(cells, ", "))
		if peer != "" {
			_, _ = fmt.Fprintf(table, "  peer\t%s\n", measurePeer(ctx, s, peer))
		}
	}
	if err := table.Flush(); err != nil {
		return err
	}
	fmt.Print(report.String())
	if missed > 0 {
		return fmt.Errorf("%d targets were missed", missed)
	}
	return nil
}

// measurePeer holds the peer to no target, and reports its failure as a result.
func measurePeer(ctx context.Context, s scenario, binary string) string {
	figures, err := measure(ctx, s, binary)
	if err != nil {
		first, _, _ := strings.Cut(err.Error(), "\n")
		return "failed: " + first
	}
	var cells []string
	for _, f := range figures {
		cells = append(cells, figure{value: f.value, unit: f.unit}.String())
	}
	return strings.Join(cells, ", ")
}
