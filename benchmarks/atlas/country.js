import {marked} from "marked";
import {h, onMounted, ref} from "vue";

const load = async name => (await fetch(`/api/${name}.json`)).json();

// Its data is fetched only when it is scrolled to.
const Outline = {
  props: ["id"],
  setup({id}) {
    const element = ref(), text = ref("Loading");
    onMounted(() => new IntersectionObserver(async ([{isIntersecting}]) => {
      if (!isIntersecting) return;
      const {features: [{geometry}]} = await load(`${id}.geo`);
      text.value = `Its outline has ${(geometry?.coordinates.flat(3).length ?? 0) / 2} points.`;
    }).observe(element.value));
    return () => h("p", {ref: element}, text.value);
  },
};

export default {
  props: ["id"],
  async setup({id}) {
    const {name, translations} = await load(id);
    const names = Object.entries(translations).map(([language, {official}]) => `## ${language}\n${official}`);
    return () => h("main", [
      h("img", {src: `/api/${id}.svg`, width: 360}),
      h("article", {innerHTML: marked([`# ${name.common}`, ...names].join("\n\n"))}),
      h(Outline, {id}),
    ]);
  },
};
