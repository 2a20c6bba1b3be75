package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/caphost/caphost/host/internal/console/readable"
	"github.com/caphost/caphost/host/internal/ledger"
	"github.com/caphost/caphost/host/internal/store"
)

// This file is what "approval" and "execution" share: showing a call to the
// person who must judge it.

// pendingCall is who asked for what.
type pendingCall struct {
	Tenant  string `json:"tenant"`
	KeyID   string `json:"key_id"`
	KeyName string `json:"key_name"`
	// These two hide those of an execution that is listed beside them.
	Subject   string          `json:"subject,omitzero"`
	Issuer    string          `json:"subject_issuer,omitzero"`
	Transport string          `json:"transport"`
	RequestID string          `json:"request_id"`
	Arguments json.RawMessage `json:"arguments"`
}

// keyNames maps keys' ids to their names.
type keyNames map[string]string

func readKeyNames(ctx context.Context, s *store.Store) (keyNames, error) {
	keys, err := s.Keys(ctx)
	names := keyNames{}
	for _, k := range keys {
		names[k.ID] = k.Name
	}
	return names, err
}

func (n keyNames) pendingCall(o ledger.Origin, arguments []byte) pendingCall {
	p := pendingCall{Tenant: o.Tenant, KeyID: o.KeyID, KeyName: n[o.KeyID], Subject: o.Subject.Sub, Issuer: o.Subject.Issuer, Transport: o.Transport, RequestID: o.RequestID}
	if len(arguments) > 0 {
		p.Arguments = json.RawMessage(readable.Text(string(arguments)))
	}
	return p
}

func (n keyNames) describe(id string) string {
	if n[id] == "" {
		return id
	}
	return id + " (" + readable.Text(n[id]) + ")"
}

// print writes a heading, the caller, the facts that are not empty, and the
// arguments. facts is pairs of label and text.
func (p pendingCall) print(w io.Writer, heading string, facts ...string) {
	fmt.Fprintln(w, heading)
	caller := fmt.Sprintf("tenant %s, %s, via %s", p.Tenant, keyNames{p.KeyID: p.KeyName}.describe(p.KeyID), p.Transport)
	var subject string
	if p.Issuer != "" {
		subject = p.Subject + ", verified by " + p.Issuer
	} else if p.Subject != "" {
		subject = p.Subject + ", as the caller says"
	}
	facts = append([]string{"caller", caller, "subject", subject}, facts...)
	for i := 0; i < len(facts); i += 2 {
		if facts[i+1] != "" {
			fmt.Fprintf(w, "  %-10s %s\n", facts[i]+":", readable.Text(facts[i+1]))
		}
	}
	fields, _ := readable.Fields(p.Arguments, readable.NoLimit)
	if fields == nil {
		fmt.Fprintln(w, "  arguments: none")
		return
	}
	fmt.Fprintln(w, "  arguments:")
	printFields(w, fields, "    ")
}

func printFields(w io.Writer, fields []readable.Field, indent string) {
	for _, f := range fields {
		fmt.Fprintln(w, indent+strings.TrimSpace(f.Name+": "+f.Value))
		printFields(w, f.Fields, indent+"  ")
	}
}

// everyPage reads a list of the store's to its end.
func everyPage[T any](ctx context.Context, page func(ctx context.Context, after string, limit int) ([]T, error), id func(T) string) (all []T, err error) {
	const size = 100
	for after := ""; ; after = id(all[len(all)-1]) {
		items, err := page(ctx, after, size)
		if all = append(all, items...); err != nil || len(items) < size {
			return all, err
		}
	}
}

// printPending writes items as a JSON array, or as a paragraph each.
func printPending[T interface{ print(io.Writer) }](asJSON bool, items []T, none string) error {
	if asJSON {
		return printJSON(append([]T{}, items...))
	}
	if len(items) == 0 {
		fmt.Fprintln(os.Stderr, none)
	}
	for i, item := range items {
		if i > 0 {
			fmt.Println()
		}
		item.print(os.Stdout)
	}
	return nil
}
