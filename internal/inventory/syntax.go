package inventory

import (
	"time"

	"k8s.io/klog/v2"

	"github.com/openstack-ccm/openstack-ccm/internal/openstack"
)

// nameSyntax is how Nova reads the name filter of a list. That depends on the scheme of its
// database's URL, which it does not tell: mysql+pymysql gives a regular expression, and
// mariadb+pymysql gives SQL's LIKE. Our patterns in one syntax match nothing in the other.
type nameSyntax int

const (
	regexpSyntax nameSyntax = iota
	likeSyntax
)

// syntaxMemory is how long an empty list is believed, after the syntax was last checked.
const syntaxMemory = 5 * time.Minute

func (s nameSyntax) other() nameSyntax {
	if s == regexpSyntax {
		return likeSyntax
	}
	return regexpSyntax
}

// anyName returns a pattern that matches every name. In the other syntax it matches
// only a name that holds the pattern itself, so it is written in a way that no name is.
func (s nameSyntax) anyName() string {
	if s == likeSyntax {
		return "%%%%_%%%%"
	}
	return "^.{1,}.*$"
}

func (s nameSyntax) patternOf(names nameFilter) string {
	if s == likeSyntax {
		return names.likePattern()
	}
	return names.pattern()
}

// listServers lists the servers that a filter covers, and perhaps more. Unless changedSince
// is zero, it lists only those that have changed since, deleted ones too.
func (inv *Inventory) listServers(names nameFilter, changedSince time.Time, onPage func([]openstack.Server)) error {
	isEmpty := true
	list := func(syntax nameSyntax) error {
		filter := openstack.ServerFilter{NamePattern: syntax.patternOf(names), ChangedSince: changedSince}
		return inv.cloud.ListServers(inv.ctx, filter, func(page []openstack.Server) {
			isEmpty = isEmpty && len(page) == 0
			onPage(page)
		})
	}
	used, _ := inv.currentSyntax()
	if err := list(used); err != nil || names.isEverything() {
		return err
	}
	if !isEmpty {
		inv.setSyntax(used)
		return nil
	}
	right, err := inv.checkSyntax()
	if err != nil || right == used {
		return err
	}
	return list(right)
}

// checkSyntax returns the syntax to use. Unless that was checked lately, it asks whether the other one works.
func (inv *Inventory) checkSyntax() (nameSyntax, error) {
	syntax, checkedAt := inv.currentSyntax()
	if time.Since(checkedAt) < syntaxMemory {
		return syntax, nil
	}
	isWrong, err := inv.cloud.HasServerNamed(inv.ctx, syntax.other().anyName())
	if err != nil {
		return syntax, err
	}
	if isWrong {
		syntax = syntax.other()
		klog.InfoS("Changing the syntax of the name filters that Nova is sent", "isLIKE", syntax == likeSyntax)
	}
	inv.setSyntax(syntax)
	return syntax, nil
}

func (inv *Inventory) currentSyntax() (_ nameSyntax, checkedAt time.Time) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	return inv.syntax, inv.syntaxCheckedAt
}

func (inv *Inventory) setSyntax(syntax nameSyntax) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.syntax = syntax
	inv.syntaxCheckedAt = time.Now()
}
