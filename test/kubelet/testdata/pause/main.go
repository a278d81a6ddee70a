// The pause command sleeps. It is the sandbox image, and the test's workload.
package main

import "time"

func main() { time.Sleep(time.Hour) }
