import { $, actions, call } from "./page.js";

actions.signIn = async (form) => {
  await call("POST", "/session", { token: form.elements.token.value });
  const next = URL.parse(new URLSearchParams(location.search).get("next") ?? "/", location);
  location.replace(next?.origin === location.origin ? next : "/");
};

function useLink() {
  if (!location.hash) return;
  $("[name=token]").value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname + location.search);
  $("form").requestSubmit();
}

addEventListener("hashchange", useLink);
useLink();
