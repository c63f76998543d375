package console

import (
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/a-h/templ"
	"k8s.io/apimachinery/pkg/util/validation"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/kube"
)

//go:embed static
var static embed.FS

// staticVersion is in the URLs of the static files, so that browsers may keep them for good.
var staticVersion = sync.OnceValue(func() string {
	hash := sha256.New()
	names, _ := fs.Glob(static, "static/*") // they are embedded
	for _, name := range names {
		content, _ := static.ReadFile(name)
		hash.Write(content)
	}
	return fmt.Sprintf("%.6x", hash.Sum(nil))
})

func serveStatic(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
	http.ServeFileFS(w, r, static, "static/"+r.PathValue("file"))
}

// frame is what every page knows of its request. Templates find it in their context.
type frame struct {
	site
	// user is empty if nobody is signed in.
	user string
	url  *url.URL
}

type frameKey struct{}

func (s site) withFrame(r *http.Request, u *user) *http.Request {
	f := frame{site: s, url: r.URL}
	if u != nil {
		f.user = u.name
	}
	return r.WithContext(context.WithValue(r.Context(), frameKey{}, f))
}

func frameOf(ctx context.Context) frame { return ctx.Value(frameKey{}).(frame) }

// param returns a parameter of the page's URL.
func param(ctx context.Context, name string) string { return frameOf(ctx).url.Query().Get(name) }

// with returns the page's own URL, with one parameter changed.
func (f frame) with(name, value string) templ.SafeURL {
	query := f.url.Query()
	query.Del("page")
	query.Set(name, value)
	return templ.SafeURL(f.prefix + f.url.EscapedPath() + "?" + query.Encode())
}

// href returns the URL of a page. params are names and values in turn, and those with no value are left out.
func href(ctx context.Context, path string, params ...string) templ.SafeURL {
	query := url.Values{}
	for i := 0; i < len(params); i += 2 {
		if params[i+1] != "" {
			query.Set(params[i], params[i+1])
		}
	}
	return templ.SafeURL((&url.URL{Path: frameOf(ctx).prefix + path, RawQuery: query.Encode()}).String())
}

func runHref(ctx context.Context, run *v1alpha1.HookRun, params ...string) templ.SafeURL {
	return href(ctx, "/runs/"+run.Name, append(params, "namespace", hookrun.NamespaceOf(&run.Spec))...)
}

func objectHref(ctx context.Context, id kube.ID) templ.SafeURL {
	return href(ctx, "/objects", "namespace", id.Namespace, "object", id.Ref())
}

func render(w http.ResponseWriter, r *http.Request, status int, page templ.Component) error {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.WriteHeader(status)
	_ = page.Render(r.Context(), w) // it fails only if the browser has gone, and then there is nobody to tell
	return nil
}

const maxNamespaces = 20

// namespacesOf reads the parameter namespace, which may be a list. It returns one empty name for all namespaces.
func namespacesOf(r *http.Request) ([]string, error) {
	names := strings.Fields(strings.ReplaceAll(strings.ToLower(r.URL.Query().Get("namespace")), ",", " "))
	if len(names) > maxNamespaces {
		return nil, badInput(fmt.Errorf("%d namespaces are named, and the limit is %d", len(names), maxNamespaces))
	}
	for _, name := range names {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return nil, badInput(fmt.Errorf("%q is not the name of a namespace, which has only letters, digits and hyphens", name))
		}
	}
	if len(names) == 0 {
		return []string{""}, nil
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), nil
}

const pageSize = 50

// pager is one page of a list. number counts from 1.
type pager struct{ number, last, total int }

// paginate returns the items of the page that r asks for, or of the nearest that there is.
func paginate[T any](r *http.Request, items []T) ([]T, pager) {
	p := pager{last: max(1, (len(items)+pageSize-1)/pageSize), total: len(items)}
	asked, _ := strconv.Atoi(r.URL.Query().Get("page"))
	p.number = min(max(asked, 1), p.last)
	return items[(p.number-1)*pageSize : min(p.number*pageSize, len(items))], p
}
