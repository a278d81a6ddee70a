package reconcile

import "time"

// RetryInterval is how often a Node that has been stuck for a while is tried.
const RetryInterval = 8 * time.Second

// NextRetry returns when to try again after an attempt that began at started,
// for a Node in trouble since a time. Retries fall on a grid that all Nodes
// share, so that one request serves them all.
func NextRetry(since, started time.Time) time.Time {
	step := time.Second
	for step < RetryInterval && step <= started.Sub(since) {
		step *= 2
	}
	// Adding to started keeps its monotonic clock, which Truncate would drop.
	return started.Add(step - time.Duration(started.UnixNano())%step)
}
