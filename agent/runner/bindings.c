#include "agent/runner/bindings.h"

#include <dlfcn.h>
#include <link.h>

/* Of a segment's zero-filled end, which may be a huge array. */
#define MOST_SEARCHED_BSS_BYTES ((size_t)1 << 20)

/* A loaded program or library. */
struct object {
    uintptr_t base;
    const ElfW(Phdr) * segments;
    size_t n_segments;
};

struct objects {
    struct object *items;
    size_t n_items;
    struct arena *arena;
};

/* A library of the stack. */
struct member {
    struct object object;
    uintptr_t code_start, code_end;
    bool is_bound;
};

struct bindings {
    const struct stack *stack;
    struct arena *arena;
    struct member *members; /* in the stack's order */
    size_t n_older_objects;
    const struct environment *whole, *marked; /* `marked` is NULL when it is out of date */
};

static int add_object(struct dl_phdr_info *info, G_GNUC_UNUSED size_t size, void *context)
{
    struct objects *objects = context;
    struct object object = {info->dlpi_addr, info->dlpi_phdr, info->dlpi_phnum};
    ARENA_APPEND(objects->arena, objects, items, object);
    return 0;
}

/* In the order in which they were loaded. */
static struct objects list_objects(struct arena *arena)
{
    struct objects objects = {.arena = arena};
    dl_iterate_phdr(add_object, &objects);
    return objects;
}

static struct member find_member(const struct objects *objects, const char *path)
{
    struct member member = {.code_start = UINTPTR_MAX};
    void *library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    struct link_map *map = NULL;
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map) != 0)
        return member;
    for (size_t i = 0; i < objects->n_items; i++)
        if (objects->items[i].base == map->l_addr)
            member.object = objects->items[i];
    for (size_t i = 0; i < member.object.n_segments; i++) {
        const ElfW(Phdr) *segment = &member.object.segments[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        uintptr_t start = member.object.base + segment->p_vaddr;
        member.code_start = MIN(member.code_start, start);
        member.code_end = MAX(member.code_end, start + segment->p_memsz);
    }
    return member;
}

struct bindings *bindings_new(const struct stack *stack)
{
    struct arena *arena = arena_new();
    struct objects objects = list_objects(arena);
    struct bindings *bindings = ARENA_NEW(arena, struct bindings, 1);
    *bindings = (struct bindings){stack, arena, ARENA_NEW(arena, struct member, stack->n_libraries),
                                  .n_older_objects = objects.n_items};
    for (size_t i = 0; i < stack->n_libraries; i++)
        bindings->members[i] = find_member(&objects, stack->libraries[i].path);
    return bindings;
}

void bindings_free(struct bindings *bindings)
{
    arena_free(bindings->arena);
}

/* It reads across variables, and so across a sanitizer's guards between them. */
__attribute__((no_sanitize("address"))) static bool points_into(const struct object *object,
                                                                const struct member *member)
{
    for (size_t i = 0; i < object->n_segments; i++) {
        const ElfW(Phdr) *segment = &object->segments[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
            continue;
        uintptr_t start = object->base + segment->p_vaddr;
        uintptr_t end = start + MIN(segment->p_memsz, segment->p_filesz + MOST_SEARCHED_BSS_BYTES);
        const uintptr_t *word = (const uintptr_t *)(start - start % sizeof *word);
        for (; (uintptr_t)(word + 1) <= end; word++)
            if (*word >= member->code_start && *word < member->code_end)
                return true;
    }
    return false;
}

/* Marks the members that these objects are bound to, and those that they are bound to in turn. */
static void follow(struct bindings *bindings, struct objects *sources)
{
    for (size_t next = 0; next < sources->n_items; next++) {
        for (size_t i = 0; i < bindings->stack->n_libraries; i++) {
            struct member *member = &bindings->members[i];
            if (member->is_bound || !points_into(&sources->items[next], member))
                continue;
            member->is_bound = true;
            bindings->marked = NULL;
            ARENA_APPEND(sources->arena, sources, items, member->object);
        }
    }
}

void bindings_add(struct bindings *bindings, const char *library_name)
{
    const struct library *library = stack_library(bindings->stack, library_name);
    struct member *member =
        library ? &bindings->members[library - bindings->stack->libraries] : NULL;
    if (!member || member->is_bound)
        return;
    member->is_bound = true;
    bindings->marked = NULL;
}

/* Every plugin on a card uses the driver. */
static bool is_unbound(const struct bindings *bindings, const struct library *library)
{
    const struct library *ours = stack_library(bindings->stack, library->name);
    return ours && strcmp(library->name, "libcuda") != 0 &&
           !bindings->members[ours - bindings->stack->libraries].is_bound;
}

const struct environment *bindings_mark(struct bindings *bindings, const struct environment *whole)
{
    SCOPED(arena_free) struct arena *arena = arena_new();
    struct objects loaded = list_objects(arena), plugin = {.arena = arena};
    for (size_t i = bindings->n_older_objects; i < loaded.n_items; i++)
        ARENA_APPEND(arena, &plugin, items, loaded.items[i]);
    follow(bindings, &plugin);
    if (bindings->marked && bindings->whole == whole)
        return bindings->marked;

    struct environment *marked = record_copy(&environment_type, whole, bindings->arena);
    for (size_t i = 0; i < marked->n_libraries; i++)
        marked->libraries[i].unbound = is_unbound(bindings, &marked->libraries[i]);
    bindings->whole = whole;
    return bindings->marked = marked;
}
